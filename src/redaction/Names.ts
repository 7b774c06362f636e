/** What a name gives away: of a header, a field, a column or an environment variable. */

/** The same few names come up in every cassette. Others may be data, so what is remembered is bounded. */
export const memoize = <A>(f: (name: string) => A): ((name: string) => A) => {
  const results = new Map<string, A>()
  return (name) => {
    if (name.length > 128) return f(name)
    if (results.size >= 2000) results.clear()
    return (results.has(name) ? results : results.set(name, f(name))).get(name)!
  }
}

/** `stripeSecretKey` and `Stripe-Secret-Key` are both `stripe_secret_key`. */
export const normalize: (name: string) => string = memoize((name) =>
  name
    .slice(-128)
    .replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z]{2})(?=\d)/g, "_")
    .toLowerCase()
    .replace(/[^\p{L}\d]+/gu, "_")
    .replace(/^_|_$/g, "")
)

const words = (list: string) => `(?:${list.trim().replace(/\s+/g, "|")})`
const endingIn = (list: string) => new RegExp(`(?:^|_)${words(list)}$`)

const traits = `type kind name mode count length size limit max min ttl age timeout expiry expires in at on date ms
  seconds minutes hours days enabled disabled required status state version algorithm alg method format scopes? roles?
  issuer audience provider header field policy strength rounds cost iterations path file dir label title description`
const settings = `${traits} env environment stage port level region zone tz timezone locale lang language currency
  country queue topic channel bucket table schema prefix driver backend strategy model interval delay rate ratio
  bytes retries concurrency cron schedule flags? features? release color`

/** `token_type` is about a secret, and is none. */
const trait = endingIn(`${traits} id ids url uri endpoint email user username sock error message reason hint usage
  balance`)
const setting = endingIn(settings)

const password = /pass(?:word(?!less)|wd|phrase|code)|(?:^|_)(?:pw|pwd|pass)(?:_|$)/
const session = /sess(?:ion)?_?id$/
const secret = new RegExp(
  `${words("secrets? token credentials? authorization apikeys?")}(?:_|$)|(?:^|_)${words(`
    pin t?otp cv[cv] ssn jwt sid [cx]srf bearer card_number
    ${words("api access private signing encryption hmac master account subscription functions license session auth")}_?keys?
    ${words("auth verification verify reset access security confirmation login sms mfa fa factor oob recovery backup")}_codes?
    x_${words("admin internal service app client [a-z]*api")}_key
    code_verifier client_assertion saml_?(?:response|assertion|art)`)}(?:_|$)`
)

/** Long, unbroken, and not made of words. */
export const tokenLike: RegExp = /^(?=.*\d|.*[a-z][A-Z].*[a-z][A-Z])[\x21-\x7e]{16,4096}$/
/** A code, a password or a token: not a count, a time, a word or an address. */
export const codeLike: RegExp =
  /^(?:\d{4,8}|[a-z]{20,}|(?![\d.]+$|[^@]+@[\w-]+\.\w)(?=.*\d|.*[a-z][A-Z].*[a-z][A-Z])\S{6,4096})$/
const anything = /^(?!(?:true|false|null|undefined)$)./s

/** One-time, OAuth and recovery codes. Those of errors, products and coupons are made of words. */
const code = new RegExp(
  `^${words(String.raw`\d{6,8} [\da-fA-F]{16,} [A-Z\d]{20,}
    (?=.*\d)(?=.*[a-z])[\w./~+=*!$-]{20,4096}
    (?=.*\d[A-Za-z].*\d[A-Za-z]|.*\d[A-Za-z]+\d)[A-Za-z\d.-]{16,4096}
    (?=.{11})(?=.*\d[A-Za-z]|.*[a-z]\d)[A-Za-z\d]{4,6}(?:-[A-Za-z\d]{4,6}){1,7}`)}$`
)

const openKeys = words(`idempotency idempotence cache surrogate public publishable site partition routing shard sort row
  object dedup deduplication request correlation message lock limit tenant project`)

/** A column that its table makes a secret. See `Columns.qualifier`. */
const secretColumn = /(?:sessions|tokens)_id$|(?:sessions|tokens|api_?keys|secrets)_(?:key|value)$/

/** These are often harmless, so the value decides. */
const doubtful: ReadonlyArray<readonly [name: RegExp, value: RegExp]> = [
  [endingIn("tokens session auth authentication signature sig hmac salt"), tokenLike],
  [/signature_(?:\d+|sha_\d+)$|hmac_sha_\d+$/, tokenLike],
  [endingIn("(?:admin|internal|service|app|application|client|consumer|server|shared)_key"), tokenLike],
  [new RegExp(`^x_(?!(?:.*_)?${openKeys}_).*_key$`), tokenLike],
  [/^code$/, code],
  // The private members of a JSON Web Key.
  [/^(?:d|p|q|k|dp|dq|qi)$/, /^[\w-]{43,1024}$/]
]

/** The values that are secret under a normalized name, if any are. */
export const secretValues: (name: string) => RegExp | undefined = memoize((name) => {
  if (session.test(name)) return anything
  if (secretColumn.test(name)) return name.endsWith("value") ? codeLike : tokenLike
  if (trait.test(name)) return undefined
  if (password.test(name) || secret.test(name)) return anything
  return doubtful.find(([pattern]) => pattern.test(name))?.[1]
})

export const isTrait = (name: string): boolean => trait.test(name)

export const isSecretColumn = (name: string): boolean => secretColumn.test(name)

/** When a secret was changed is no secret. A password may be a birthday, though. */
export const isDateUnder = (name: string, value: string): boolean =>
  /^\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]{5,24})?$/.test(value) && !/(?:pass[a-z]*|pwd?)$/i.test(name)

/** The field that names its neighbour `value`. */
export const isLabel = (key: unknown): boolean => typeof key === "string" && /^(?:name|key|path)$/i.test(key)

export const isLabelled = (key: string): boolean => key === "value" || key === "Value"

export const isPassword = (name: string): boolean => password.test(name)

export const isSecretVariable = (name: string): boolean =>
  secretValues(name) === anything || /(?:^|_)(?:key|code|salt|seed|pepper)$/.test(name)

/** Whether a variable can be kept as it is. */
export const isSetting = (name: string, value: string): boolean => {
  if (/^(?:true|false|yes|no|on|off|0|1|)$/i.test(value)) return true
  if (isSecretVariable(name)) return false
  if (/^-?\d{1,5}(?:\.\d{1,5})?(?: ?(?:[smhd%]|ms|[kmg]i?b|(?:milli|second|minute|hour|day)s?))?$/i.test(value))
    return true
  if (/^(?:localhost|127\.0\.0\.1|0\.0\.0\.0|::1?)$/.test(value)) return true
  return setting.test(name) && value.length <= 128 && !/:\/\/|(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}/i.test(value)
}
