import { requestToken } from "tidewatch";
import { expect, test, vi } from "vitest";

import { jwt, ORDERS, PASSWORD, recorder, Server, until } from "./support/index.js";

test("a wrong password fails every query, and is not tried again", async () => {
  const server = await Server.start();
  const client = server.client({}, { user: "admin", password: "neap" });
  await expect(client.live("SELECT 1").ready()).rejects.toMatchObject({ code: "28P01" });
  await expect(client.live("SELECT 2").ready()).rejects.toMatchObject({ code: "28P01" });
  expect(client.connection).toMatchObject({ status: "failed", error: { code: "28P01" } });
  await server.client().connect();
  expect([server.link.arrivals, client.connection.status]).toEqual([2, "failed"]);
  await expect(client.query("SELECT 1")).rejects.toMatchObject({ code: "28P01" });
  await expect(client.connect()).rejects.toMatchObject({ code: "28P01" });
});

test("nor is a wrong password that a token callback sends", async () => {
  const server = await Server.start();
  const token = vi.fn(() => requestToken(server.url, { user: "admin", password: "neap" }));
  await expect(server.client({}, { token }).connect()).rejects.toMatchObject({ code: "28P01" });
  expect(token).toHaveBeenCalledTimes(1);
});

test("one token from the server serves the socket and HTTP", async () => {
  const server = await Server.start();
  const token = vi.fn(() => requestToken(server.url, { user: "admin", password: PASSWORD }));
  const client = server.client({}, { token });
  const [live, once] = await Promise.all([client.live("SELECT 1 AS n").ready(), client.query("SELECT 1 AS n")]);
  expect(live.rows.toArray()).toEqual(once.rows);
  expect(token).toHaveBeenCalledTimes(1);
  await expect(requestToken(server.url, { code: "guess" })).rejects.toHaveProperty(
    "code",
    expect.stringMatching(/^28/),
  );
});

test("a token is renewed on the same socket, though the callback fails at first", async () => {
  const server = await Server.start(ORDERS);
  await server.admit();
  const { WebSocket, received } = recorder();
  // The client is told of an early expiry, so that a slow machine cannot miss the real one.
  const token = vi.fn(() => Promise.resolve({ token: jwt(600), expires: new Date(Date.now() + 1000) }));
  const query = server.client({ WebSocket }, { token }).live("SELECT * FROM orders");
  await query.ready();
  token.mockRejectedValueOnce(new Error("offline"));
  await expect.poll(() => received.filter(({ type }) => type === "welcome").length).toBeGreaterThan(1);
  await server.sql("DELETE FROM orders");
  await until(query, ({ rows }) => rows.length === 0);
  expect([server.link.arrivals, token.mock.calls.length > 2]).toEqual([1, true]);
});

test("a JWT's own expiry sets when it is renewed", async () => {
  const server = await Server.start();
  await server.admit();
  const token = vi.fn(() => jwt(60));
  const client = server.client({}, { token });
  const start = Date.now();
  const callsAfter = async (seconds: number): Promise<number> => {
    const clock = vi.spyOn(Date, "now").mockReturnValue(start + seconds * 1000);
    await client.query("SELECT 1").finally(() => clock.mockRestore());
    return token.mock.calls.length;
  };
  expect([await callsAfter(0), await callsAfter(40), await callsAfter(50)]).toEqual([1, 1, 2]);
});

test("a token that expires unforeseen is replaced, and one with no callback ends the queries", async () => {
  const server = await Server.start(ORDERS);
  await server.admit();
  const { WebSocket, received } = recorder();
  const token = vi.fn(() => ({ token: jwt(600), expires: "2999-01-01" }));
  token.mockReturnValueOnce({ token: jwt(5), expires: "2999-01-01" });
  const renewed = server.client({ WebSocket }, { token }).live("SELECT * FROM orders");
  const fixed = server.client({}, { token: jwt(5) }).live("SELECT * FROM orders");
  await expect(until(fixed, () => false)).rejects.toMatchObject({ code: "28000" });
  await expect.poll(() => received.map(({ code }) => code)).toContain("28000");
  await server.sql("DELETE FROM orders");
  await until(renewed, ({ rows }) => rows.length === 0);
  expect(token).toHaveBeenCalledTimes(2);
});

test("a token with other claims gets a fresh snapshot, not a resumption", async () => {
  const server = await Server.start(ORDERS);
  await server.admit();
  const { WebSocket, sent, received } = recorder();
  let sub = "ann";
  const token = (): { token: string; expires: Date } => ({
    token: jwt(600, { sub }),
    expires: new Date(Date.now() + 1000),
  });
  await server.client({ WebSocket }, { token }).live("SELECT * FROM orders").ready();
  sub = "bob";
  await expect.poll(() => received.filter(({ type }) => type === "snapshot")).toHaveLength(2);
  expect(sent.filter(({ after }) => after !== undefined)).toEqual([]);
});

test("a callback that fails or hangs is called again, and one whose new token is refused is not", async () => {
  const server = await Server.start();
  await server.admit();
  const token = vi.fn(() => Promise.resolve(jwt(600)));
  token.mockRejectedValueOnce(new Error("offline")).mockReturnValueOnce(new Promise(() => undefined));
  await server.client({ silenceTimeout: 1000 }, { token }).connect();
  expect(token).toHaveBeenCalledTimes(3);

  const forged = vi.fn(() => `${jwt(600)}A`);
  await expect(server.client({}, { token: forged }).connect()).rejects.toHaveProperty(
    "code",
    expect.stringMatching(/^28/),
  );
  expect(forged).toHaveBeenCalledTimes(1);
});
