import { TidewatchError } from "./errors.js";
import type { CommitPart, Reply, SnapshotPart } from "./protocol.js";
import { Subscription, type LiveQuery, type Request } from "./subscription.js";

/** The id of the subscription that marks the end of a resumption. */
const MARKER = 0;

type Member = Omit<Subscription<unknown>, keyof LiveQuery<unknown>> & { close(): void };

/** Something whole that the server has said, to be applied. It adds the subscriptions that it changes to `touched`. */
type Step = (touched: Set<Member>) => void;

/**
 * All of a client's subscriptions, kept at one commit.
 *
 * The server resumes each subscription by itself, so after a reconnection they are at different commits for a while.
 * Steps are held back until every one has been answered. A `ready` comes before the commits that were missed, and
 * nothing says where those end, so the feed then subscribes to a marker, whose answer comes behind them.
 */
export class Feed {
  readonly #members = new Map<number, Member>();
  #nextId = MARKER + 1;
  #send: ((message: string) => void) | undefined;
  /** The ids whose answers the steps wait for. */
  readonly #awaited = new Set<number>();
  #needsMarker = false;
  #steps: Step[] = [];
  readonly #snapshotParts = new Map<number, SnapshotPart[]>();
  #commitParts: CommitPart[] = [];

  add<R>(request: Request): LiveQuery<R> {
    const id = this.#nextId++;
    const subscription = new Subscription<R>(request, () => {
      this.#drop(id);
      // Not now: this may be a listener, with others yet to hear of the last commit.
      if (this.#awaited.delete(id)) queueMicrotask(() => this.#advance());
    });
    this.#members.set(id, subscription);
    this.#send?.(subscription.request(id));
    return subscription;
  }

  /** A socket has signed in. */
  start(send: (message: string) => void): void {
    this.#send = send;
    for (const [id, member] of this.#members) {
      if (member.hasStarted) this.#awaited.add(id);
      send(member.request(id));
    }
  }

  /** Live results will start again on the next socket, and not resume. Streams can only resume. */
  askForSnapshots(): void {
    for (const member of this.#members.values()) member.askForSnapshot();
  }

  /** The socket is gone. What was not applied will be asked for again. */
  stop(): void {
    this.#forgetSocket();
    publish([...this.#members.values()].filter((member) => member.becomeStale()));
  }

  fail(error: TidewatchError): void {
    this.#forgetSocket();
    const members = [...this.#members.values()];
    this.#members.clear();
    for (const member of members) member.fail(error);
    publish(members);
  }

  close(): void {
    this.#forgetSocket();
    for (const member of this.#members.values()) member.close();
  }

  receive(reply: Reply): void {
    switch (reply.type) {
      case "commit":
        this.#commitParts.push(reply);
        if (reply.more) return;
        this.#steps.push(this.#commitStep(this.#commitParts.splice(0)));
        break;
      case "snapshot": {
        if (!this.#members.has(reply.id)) return;
        const parts = this.#snapshotParts.get(reply.id) ?? [];
        parts.push(reply);
        this.#snapshotParts.set(reply.id, parts);
        if (reply.more) return;
        this.#answer(reply.id, (member) => member.takeSnapshot(parts));
        break;
      }
      case "ready":
        if (reply.id === MARKER) this.#drop(MARKER);
        else this.#needsMarker ||= this.#awaited.has(reply.id);
        this.#answer(reply.id, (member) => member.takeReady(reply));
        break;
      case "error": {
        const { id } = reply;
        if (id === undefined) return;
        this.#answer(id, (member) => {
          this.#members.delete(id);
          member.fail(new TidewatchError(reply));
        });
        break;
      }
      case "heartbeat":
        this.#steps.push(() => {
          for (const member of this.#members.values()) member.takeHeartbeat(reply.commit);
        });
        break;
      case "welcome":
        return;
    }
    this.#advance();
  }

  #answer(id: number, apply: (member: Member) => void): void {
    this.#awaited.delete(id);
    this.#snapshotParts.delete(id);
    this.#steps.push((touched) => {
      const member = this.#members.get(id);
      if (!member) return;
      apply(member);
      touched.add(member);
    });
  }

  #commitStep(parts: readonly CommitPart[]): Step {
    return (touched) => {
      for (const { commit, changes } of parts) {
        for (const change of changes) {
          const member = this.#members.get(change.id);
          if (!member) continue;
          touched.add(member);
          try {
            member.takeChange(change, commit);
          } catch (error) {
            if (!(error instanceof TidewatchError)) throw error;
            this.#drop(change.id);
            member.fail(error);
          }
        }
      }
    };
  }

  #advance(): void {
    if (this.#awaited.size > 0) return;
    if (this.#needsMarker) {
      this.#needsMarker = false;
      this.#awaited.add(MARKER);
      this.#send?.(JSON.stringify({ type: "subscribe", id: MARKER, sql: "SELECT 1", snapshot: false }));
      return;
    }
    const touched = new Set<Member>();
    for (const step of this.#steps.splice(0)) step(touched);
    publish([...touched]);
  }

  #drop(id: number): void {
    this.#members.delete(id);
    this.#snapshotParts.delete(id);
    this.#send?.(JSON.stringify({ type: "unsubscribe", id }));
  }

  #forgetSocket(): void {
    this.#send = undefined;
    this.#awaited.clear();
    this.#needsMarker = false;
    this.#steps = [];
    this.#snapshotParts.clear();
    this.#commitParts = [];
  }
}

/** Every result is in place before any listener runs. */
function publish(members: readonly Member[]): void {
  for (const tell of members.map((member) => member.publish())) tell();
}
