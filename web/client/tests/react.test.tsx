import { Window } from "happy-dom";
import { StrictMode, useLayoutEffect, type ReactNode } from "react";
import { flushSync } from "react-dom";
import { createRoot } from "react-dom/client";
import { renderToString } from "react-dom/server";
import type { Tidewatch } from "tidewatch";
import { TidewatchProvider, useConnection, useLiveQuery, useStream } from "tidewatch/react";
import { expect, onTestFinished, test, vi } from "vitest";

import { ORDERS, recorder, Server, until } from "./support/index.js";

const window = new Window();
const frames: (() => void)[] = [];
vi.stubGlobal("window", window);
vi.stubGlobal("requestAnimationFrame", (draw: () => void) => frames.push(draw));

/** A page whose frames come only when the test asks. */
function page(client: Tidewatch): { render: (children: ReactNode) => void; text: () => string; frame: () => string } {
  const element = window.document.createElement("div");
  const root = createRoot(element as unknown as Element);
  onTestFinished(() => root.unmount());
  const render = (children: ReactNode): void => {
    const provided = <TidewatchProvider client={client}>{children}</TidewatchProvider>;
    flushSync(() => root.render(<StrictMode>{provided}</StrictMode>));
  };
  const frame = (): string => {
    flushSync(() => frames.splice(0).forEach((draw) => draw()));
    return element.textContent;
  };
  return { render, text: () => element.textContent, frame };
}

function Quantities({ trader, onCommit }: { trader: string | null; onCommit?: () => void }): ReactNode {
  const sql = trader === null ? null : "SELECT qty FROM orders WHERE trader = $1 ORDER BY qty";
  const { status, rows } = useLiveQuery<{ qty: number }>(sql, [trader]);
  useLayoutEffect(() => onCommit?.());
  return `${status} ${rows.map(({ qty }) => qty).join()};`;
}

function Total(): ReactNode {
  return useLiveQuery<{ sum: string }>("SELECT sum(qty) FROM orders").rows.at(0)?.sum;
}

test("under StrictMode a hook follows its parameters, and leaves no subscription behind", async () => {
  const server = await Server.start(ORDERS);
  const { WebSocket, sent } = recorder();
  const client = server.client({ WebSocket });
  await client.connect();
  const { render, text, frame } = page(client);
  const count = (type: string): number => sent.filter((message) => message.type === type).length;

  render(<Quantities trader="ann" />);
  await expect.poll(frame).toBe("live 100,300;");
  const subscribed = count("subscribe");
  render(<Quantities trader="ann" />);
  expect([count("subscribe"), count("unsubscribe")]).toEqual([subscribed, subscribed - 1]);

  render(<Quantities trader="bob" />);
  expect(text()).toBe("loading ;");
  await expect.poll(frame).toBe("live 200;");
  render(<Quantities trader={null} />);
  expect([frame(), count("unsubscribe")]).toEqual(["loading ;", count("subscribe")]);
});

test("many commits make one render, and a render between frames shows one commit", async () => {
  const server = await Server.start(ORDERS);
  const client = server.client();
  const { render, text, frame } = page(client);
  const onCommit = vi.fn();
  const both = (): ReactNode => [<Quantities key="q" trader="ann" onCommit={onCommit} />, <Total key="t" />];
  render(both());
  await expect.poll(frame).toBe("live 100,300;600");
  onCommit.mockClear();

  for (let n = 0; n < 20; n++) await server.sql("UPDATE orders SET qty = qty + 1");
  await until(client.live("SELECT min(qty) FROM orders"), ({ rows }) => rows.at(0)?.min === 120);
  expect(onCommit).toHaveBeenCalledTimes(0);
  render(both());
  expect(text()).toBe("live 100,300;600");
  onCommit.mockClear();
  expect(frame()).toBe("live 120,320;660");
  expect(onCommit).toHaveBeenCalledTimes(1);
});

test("a stream tells its newest listener of each row once, and the connection shows", async () => {
  const server = await Server.start("CREATE STREAM ticks (n int)");
  const { render, frame } = page(server.client());
  const heard: string[] = [];
  function Ticks({ name }: { name: string }): ReactNode {
    const { rows, status } = useStream<{ n: number }>("SELECT STREAM n FROM ticks", [], {
      keep: 2,
      onChange: ({ row }) => heard.push(`${name} ${row.n}`),
    });
    return `${useConnection().status} ${status} ${rows.map(({ n }) => n).join()}`;
  }
  render(<Ticks name="old" />);
  await expect.poll(frame).toBe("connected live ");
  render(<Ticks name="new" />);
  await server.sql("INSERT INTO ticks VALUES (1), (2), (3)");
  await expect.poll(frame).toBe("connected live 2,3");
  expect(heard).toEqual(["new 1", "new 2", "new 3"]);
  await server.link.without(async () => {
    await expect.poll(frame).toBe("reconnecting stale 2,3");
  });
});

test("rendering on a server opens no socket", async () => {
  const client = (await Server.start()).client();
  const html = renderToString(
    <TidewatchProvider client={client}>
      <Quantities trader="ann" />
    </TidewatchProvider>,
  );
  expect([html, client.connection.status]).toEqual(["loading ;", "idle"]);
});
