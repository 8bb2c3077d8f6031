import type { Change, LiveQuery, LiveResult, WebSocketConstructor } from "tidewatch";
import WebSocket from "ws";

export { jwt, PASSWORD, run, scratchFolder, Server } from "./server.js";

export const ORDERS = `CREATE TABLE orders (id int PRIMARY KEY, trader text, qty int);
  INSERT INTO orders VALUES (1, 'ann', 100), (2, 'bob', 200), (3, 'ann', 300)`;

/** The first result, from the present one on, that passes a test. */
export function until<R>(query: LiveQuery<R>, test: (result: LiveResult<R>) => boolean): Promise<LiveResult<R>> {
  return new Promise((resolve, reject) => {
    const check = (result: LiveResult<R>): void => {
      if (test(result)) resolve(result);
      else if (result.error) reject(result.error);
      else return;
      stop();
    };
    const stop = query.onResult(check);
    check(query.result);
  });
}

/** The list to which a query's changes are added. */
export function changesOf<R>(query: LiveQuery<R>): Change<R>[] {
  const changes: Change<R>[] = [];
  query.onChange((change) => changes.push(change));
  return changes;
}

export interface Message {
  type: string;
  id?: number;
  more?: boolean;
  after?: number;
  code?: string;
}

/** A WebSocket that keeps what it sends and receives. */
export function recorder(): { WebSocket: WebSocketConstructor; sent: Message[]; received: Message[] } {
  const sent: Message[] = [];
  const received: Message[] = [];
  class Recording extends WebSocket {
    constructor(url: string) {
      super(url);
      this.on("message", (data: Buffer) => received.push(JSON.parse(data.toString()) as Message));
    }

    override send(message: string): void {
      sent.push(JSON.parse(message) as Message);
      super.send(message);
    }
  }
  return { WebSocket: Recording, sent, received };
}

/** The seeds of a property test. `TIDEWATCH_SEED` is the first, and `TIDEWATCH_ROUNDS` how many. */
export function seeds(rounds: number): number[] {
  const first = Number(process.env.TIDEWATCH_SEED ?? 1);
  return Array.from({ length: Number(process.env.TIDEWATCH_ROUNDS ?? rounds) }, (_, at) => first + at);
}

/** Gives whole numbers below a bound. */
export function seeded(seed: number): (bound: number) => number {
  let state = Math.imul(seed, 2654435761);
  return (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}
