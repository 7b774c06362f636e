/** File names that no system forbids, and that no two texts share. */
import { hash } from "node:crypto"

const reserved = /^(|con|prn|aux|nul|com\d|lpt\d)$/i

/** The text where it is its own slug. Otherwise the slug, and a hash that keeps it apart from others. */
const portable = (text: string, slug: string, fallback: string) =>
  slug === text && !reserved.test(slug) ? slug : `${slug || fallback}-${hash("sha256", text).slice(0, 8)}`

/** In lower case, because titles that differ only in case must not meet where case does not count. */
export const ofTitle = (title: string): string => {
  const words = title.toLowerCase().replace(/[^a-z\d_]+/g, "-")
  return portable(title, words.replace(/^-|-$/g, "").slice(0, 80), "test")
}

export const ofId = (id: string): string => {
  const words = id.replace(/[^\w-]+/g, "-").slice(0, 60)
  return portable(id, words.replace(/^-+|-+$/g, ""), "cassette")
}
