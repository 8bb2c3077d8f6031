/** What the server says of an error or a notice. */
export interface Notice {
  /** The SQLSTATE, such as `42P01`. */
  readonly code: string;
  readonly message: string;
  readonly detail?: string | undefined;
  readonly hint?: string | undefined;
  /** What the server was doing, such as the record that it was reading. */
  readonly context?: string | undefined;
  /** Where in the SQL text the fault is, in characters from 1. */
  readonly position?: number | undefined;
}

/** An error from the server, or from the way to it (class `08`). */
export class TidewatchError extends Error implements Notice {
  override readonly name = "TidewatchError";
  readonly code: string;
  readonly detail: string | undefined;
  readonly hint: string | undefined;
  readonly context: string | undefined;
  readonly position: number | undefined;

  constructor({ code, message, detail, hint, context, position }: Notice, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    this.detail = detail;
    this.hint = hint;
    this.context = context;
    this.position = position;
  }
}

export function connectionFailure(message: string, cause?: unknown): TidewatchError {
  return new TidewatchError({ code: "08006", message }, cause === undefined ? {} : { cause });
}

export function closedError(what: "client" | "query"): TidewatchError {
  return new TidewatchError({ code: "08003", message: `the ${what} is closed` });
}

/** Whether it says that credentials were refused. */
export function isDenial(error: unknown): error is TidewatchError {
  return error instanceof TidewatchError && error.code.startsWith("28");
}
