export { Tidewatch, type TidewatchOptions } from "./client.js";
export type { ConnectionState, WebSocketConstructor, WebSocketLike } from "./connection.js";
export type { Credentials, Token, TokenSource } from "./credentials.js";
export { TidewatchError, type Notice } from "./errors.js";
export {
  requestToken,
  type IssuedToken,
  type PublishOptions,
  type PublishResult,
  type QueryOptions,
  type QueryResult,
} from "./http.js";
export type { Change } from "./replica.js";
export type { KeyedRow, Rows } from "./rows.js";
export type { Column, Row, RowOptions } from "./shape.js";
export type { LiveQuery, LiveResult, StreamOptions } from "./subscription.js";
export { quoteIdentifier, type Parameter, type Value } from "./values.js";
