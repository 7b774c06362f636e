/** V8 and JavaScriptCore word the same fault differently. These patterns reduce each wording to what both say. */

const wordings: ReadonlyArray<readonly [RegExp, string]> = [
  [
    /^Cannot (?:read|set) properties of (undefined|null) \((?:reading|setting) 'Symbol\(Symbol\.iterator\)'\)$/,
    "not iterable"
  ],
  [/^Cannot (?:read|set) properties of (undefined|null) \((?:reading|setting) '(.*)'\)$/s, "$1 has no $2"],
  [/^(undefined|null) is not an object \(evaluating '.*?\??\.([\w$]+)(?: = .*)?'\)$/s, "$1 has no $2"],
  [/^(undefined|null) is not an object \(evaluating '.*\[['"]?([\w$ -]+)['"]?\](?: = .*)?'\)$/s, "$1 has no $2"],
  [/^Cannot destructure property '(.*?)' (?:of|from) .*$/s, "cannot destructure $1"],
  [/^(?:.*\.)?([\w$]+) is not a function(?:\. \(In .*)?$/s, "$1 is not a function"],
  [/^(?:.* is not iterable.*|Spread syntax requires \.\.\.iterable.*)$/s, "not iterable"],
  [/^(?:Can't find variable: (.*)|(.*) is not defined)$/, "$1$2 is not defined"],
  [
    /^(?:JSON Parse error.*|.* is not valid JSON|.* in JSON at position .*|.* after JSON at position .*|Unexpected end of JSON input)$/s,
    "invalid JSON"
  ],
  [/^(?:Invalid time value|Invalid Date)$/, "invalid date"],
  [/^(?:Invalid URL.*|".*" cannot be parsed as a URL\.?)$/s, "invalid URL"],
  [/^(?:Do not know how to serialize a BigInt|JSON\.stringify cannot serialize BigInt\.?)$/, "bigint in JSON"],
  [
    /^(?:Converting circular structure to JSON.*|JSON\.stringify cannot serialize cyclic structures\.?)$/s,
    "cycle in JSON"
  ],
  [/^(?:Cannot mix BigInt and other types.*|Invalid mix of BigInt and other type.*)$/, "bigint mixed"],
  [
    /^(?:Cannot convert .* to a BigInt|Failed to parse String to BigInt|The number .* cannot be converted to a BigInt.*|Not an integer)$/s,
    "not a bigint"
  ],
  [/^(?:URI malformed|URI error)$/, "invalid URI"],
  [/^(?:Reduce of empty array with no initial value)$/i, "empty reduce"],
  [/^(?:Invalid array length|Array length must be a positive integer of safe magnitude\.?)$/, "invalid array length"],
  [/^(?:Cannot assign to read only property .*|Attempted to assign to readonly property\.?)$/s, "read-only property"],
  [/^Maximum call stack size exceeded\.?$/, "stack overflow"],
  [/^(?:Th(?:e|is) operation was aborted\.?|The signal has been aborted)$/, "aborted"],
  [/^(?:The operation was aborted due to timeout|The operation timed out\.?|Signal timed out\.?)$/, "timed out"]
]

export const neutral = (message: string): string => {
  const found = wordings.find(([pattern]) => pattern.test(message))
  return found ? message.replace(...found) : message
}
