import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";
import { onTestFinished } from "vitest";

/** A TCP relay on loopback that fails as networks do. */
export class Link {
  url = "";
  /** How many connections have come. */
  arrivals = 0;
  /** While it is down, a new connection is closed at once. */
  isDown = false;
  readonly #port: () => number;
  readonly #sockets = new Set<Socket>();
  #bytesLeft = Infinity;

  constructor(port: () => number) {
    this.#port = port;
  }

  async listen(): Promise<void> {
    const listener = createServer({ noDelay: true }, (socket) => this.#relay(socket)).listen(0, "127.0.0.1");
    await once(listener, "listening");
    this.url = `http://127.0.0.1:${(listener.address() as AddressInfo).port}`;
    onTestFinished(() => {
      listener.close();
      this.cut();
    });
  }

  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Cuts the link, and keeps it down while `work` runs. */
  async without(work: () => Promise<unknown>): Promise<void> {
    this.isDown = true;
    this.cut();
    await work();
    this.isDown = false;
  }

  /** Cuts a connection once the server has sent this many more bytes. */
  cutAfter(bytes: number): void {
    this.#bytesLeft = bytes;
  }

  /** The connections that are open pass nothing until `thaw`, and do not close. */
  freeze(): void {
    for (const socket of this.#sockets) socket.pause();
  }

  thaw(): void {
    for (const socket of this.#sockets) socket.resume();
  }

  #relay(client: Socket): void {
    this.arrivals++;
    if (this.isDown || this.#port() === 0) {
      client.destroy();
      return;
    }
    const server = connect({ host: "127.0.0.1", port: this.#port(), noDelay: true });
    for (const socket of [client, server]) {
      this.#sockets.add(socket);
      socket.on("error", () => undefined).on("close", () => this.#sockets.delete(socket));
    }
    client.on("data", (bytes) => server.write(bytes)).on("close", () => server.destroy());
    server.on("close", () => client.end());
    server.on("data", (bytes) => {
      client.write(bytes.subarray(0, this.#bytesLeft));
      this.#bytesLeft -= bytes.length;
      if (this.#bytesLeft > 0) return;
      this.#bytesLeft = Infinity;
      server.destroy();
    });
  }
}
