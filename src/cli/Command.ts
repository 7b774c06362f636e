/** The shape of a command: flags in, a result out. */
import type { Project } from "./Project.ts"

/** The user has to do something differently. Its message is one line that says what. */
export class UsageError extends Error {}

export interface Flag {
  readonly help: string
  /** What follows the flag, such as `DIR`. Without it, the flag is a switch. */
  readonly value?: string
  readonly choices?: ReadonlyArray<string>
  readonly multiple?: true
}

export type Flags = Record<string, Flag>

type ValueOf<F> = F extends { readonly multiple: true }
  ? Array<string>
  : F extends { readonly choices: ReadonlyArray<infer Choice> }
    ? Choice
    : F extends { readonly value: string }
      ? string
      : boolean

export interface Result {
  /** What `--json` prints. */
  readonly json: unknown
  /** What people read. It may hold recorded text: control characters are escaped when it is printed. */
  readonly text: string
  readonly exitCode?: number
}

export interface Input<F extends Flags> {
  readonly args: ReadonlyArray<string>
  readonly flags: { readonly [Name in keyof F]?: ValueOf<F[Name]> }
  readonly project: Project
}

export interface Command<F extends Flags = Flags> {
  /** Such as `A B`, `[DIR]` or `FILE...`. The number of arguments is checked against it. */
  readonly args?: string
  readonly flags?: F
  readonly example: string
  run(input: Input<F>): Promise<Result>
}

export const make = <const F extends Flags = {}>(command: Command<F>): Command<F> => command
