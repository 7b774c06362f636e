/** One UTF-16 code unit, as JSON and JavaScript escape it. */
export const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`

/** Shows control and direction characters, other than newline and tab, as escapes that JSON also reads. */
export const printable = (text: string): string => text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, escaped)
