// The way from an event to a person, link by link, and where it breaks.
import { formatAgo, formatCount, formatNumber } from "../../format";
import type { Tone } from "../../ui";
import type { Device, Subscriber } from "../subscribers/people";
import type { Item } from "../system/objects";
import { UNSENT, type Vitals } from "../system/vitals";
import { type Delivery, fate, STATUS_TONES } from "./deliveries";

export interface Link {
  title: string;
  /** `danger` breaks the chain. `neutral` says that nothing has come this far. */
  tone: Tone;
  figure: string;
  note: string;
  /** The answer to "why didn't it fire?", if this link is the answer. */
  sentence: string;
}

export interface RuleFacts {
  item: Item;
  vitals: Vitals;
  /** The relation that sets it off, if any, and the sources of that. */
  trigger: { item: Item; vitals: Vitals } | undefined;
  sources: { item: Item; vitals: Vitals }[];
  runs: number;
  lastRun: string | undefined;
  /** All that it writes to. */
  targets: readonly Item[];
}

export interface PersonFacts {
  id: string;
  subscriber: Subscriber | undefined;
  devices: readonly Device[];
  /** The tables of subscriptions that the rule reads, and how many of their rows are this person's. */
  tables: readonly Item[];
  subscriptions: number;
}

export interface Facts {
  now: number;
  rule: RuleFacts | undefined;
  person: PersonFacts | undefined;
  notifications: readonly Item[];
  /** The retained notifications: the person's, if there is one. */
  made: number;
  lastMade: string | null;
  messages: ReadonlyMap<string, number>;
  latest: Delivery | undefined;
}

const either = new Intl.ListFormat("en", { type: "disjunction" });
const names = (items: readonly Item[]): string => either.format(items.map(({ name }) => name));

function link(title: string): (tone: Tone, figure: string, note: string, sentence?: string) => Link {
  return (tone, figure, note, sentence = "") => ({ title, tone, figure, note, sentence });
}

function events({ vitals, trigger, sources, runs, lastRun }: RuleFacts, now: number): Link {
  const last = lastRun === undefined ? "" : `last: ${formatAgo(lastRun, now)}`;
  const isOff = vitals.rule?.status === "disabled";
  if (vitals.rule?.trigger.startsWith("SCHEDULE ")) {
    const [is, due] = [link("Schedule"), vitals.rule.next_due];
    if (due === null) {
      const ended = "No schedule has another occurrence, so the rule is not due again.";
      return is(isOff ? "neutral" : runs > 0 ? "warning" : "danger", "Never due", last, ended);
    }
    const next = formatAgo(due, now);
    return is(
      runs > 0 ? "good" : "accent",
      `Due ${next}`,
      last || "not yet due",
      `The rule has not been due yet. It first runs ${next}.`,
    );
  }
  const [is, name, stream] = [link("Events"), trigger?.item.name ?? "", trigger?.vitals.stream];
  const failing = sources.find((source) => source.vitals.link?.error);
  if (failing) {
    const cause = failing.vitals.link?.error ?? "";
    return is(
      "danger",
      "Source failing",
      failing.item.name,
      `The source ${failing.item.name}, which feeds ${name}, is failing: ${cause}`,
    );
  }
  if (!stream) {
    if (runs > 0) return is("good", `Changes of ${name}`, last);
    return is(isOff ? "neutral" : "danger", "No changes", name, `The rule has seen no change to ${name}.`);
  }
  const rejected = sources.reduce((sum, source) => sum + source.vitals.rejected, 0);
  if (stream.latest === null) {
    const because = rejected > 0 ? ` Its sources have rejected ${formatCount(rejected, "record")}.` : "";
    return is("danger", "None", `in ${name}`, `No event has reached ${name}.${because}`);
  }
  const latest = formatAgo(stream.latest, now);
  if (runs === 0 && !isOff) {
    return is(
      "danger",
      "None new",
      `last: ${latest}`,
      `No event has reached ${name} since the rule was made or enabled.`,
    );
  }
  return is("good", `${formatNumber(stream.rows)} in ${name}`, `last: ${latest}`);
}

function running({ item, vitals: { rule }, runs, lastRun, targets }: RuleFacts, now: number): Link {
  const [is, waiting] = [link("Rule"), formatCount(rule?.waiting ?? 0, "batch", "batches")];
  if (rule?.status === "disabled") {
    return is(
      "danger",
      "Disabled",
      "passing events over",
      `The rule ${item.name} is disabled, so its events are passed over for good.`,
    );
  }
  if (rule?.status === "failed") {
    return is(
      "danger",
      "Failed",
      `${waiting} waiting`,
      `The rule ${item.name} has failed, with ${waiting} waiting: ${rule.error ?? ""}`,
    );
  }
  if (lastRun === undefined) return is("neutral", "Active", "not yet run");
  const written = targets.map(({ name }) => name).join(", ");
  return is(
    "good",
    formatCount(runs, "run"),
    `last: ${formatAgo(lastRun, now)}`,
    `The rule is running. It writes to ${written}, and makes no notification itself.`,
  );
}

function subscribed({ id, subscriber, tables, subscriptions }: PersonFacts, made: number): Link {
  const is = link("Subscriber");
  if (!subscriber) return is("danger", "Unknown", id, `There is no subscriber named ${id}.`);
  if (!subscriber.enabled) return is("danger", "Disabled", id, `${id} is disabled, so nothing is sent to them.`);
  if (tables.length === 0) return is("good", "Enabled", id);
  if (subscriptions > 0) return is("good", formatCount(subscriptions, "subscription"), `in ${names(tables)}`);
  return is(
    made > 0 ? "warning" : "danger",
    "No subscription",
    `in ${names(tables)}`,
    `${id} has no subscription in ${names(tables)}.`,
  );
}

function notified({ now, rule, person, notifications, made, lastMade, messages }: Facts): Link {
  const is = link("Notifications");
  if (lastMade !== null) return is("good", `${formatNumber(made)} made`, `last: ${formatAgo(lastMade, now)}`);
  if (messages.size > 0) return is("good", "Made earlier", "no longer retained");
  const none = `no ${names(notifications)}${person ? ` for ${person.id}` : ""}`;
  if (rule?.runs === 0) return is("neutral", "None", none);
  const sentence = rule
    ? `The rule has run ${formatCount(rule.runs, "time")}, but there is ${none}: no event has met its conditions.`
    : `There has been ${none}.`;
  return is("danger", "None", none, sentence);
}

function reachable({ id, subscriber, devices }: PersonFacts): Link {
  const [is, enabled] = [link("Devices"), devices.filter((device) => device.enabled)];
  if (!subscriber) return is("neutral", "None", "");
  if (devices.length === 0) return is("danger", "None", "", `${id} has no device to send to.`);
  if (enabled.length === 0) return is("danger", "All disabled", "", `Every device of ${id} is disabled.`);
  const lost = enabled.filter((device) => !device.has_channel);
  if (lost[0]) {
    const { name, channel } = lost[0];
    const sentence = `The device ${name} of ${id} uses the channel ${channel}, which does not exist.`;
    return is(lost.length === enabled.length ? "danger" : "warning", "No such channel", channel, sentence);
  }
  return is("good", `${formatNumber(enabled.length)} enabled`, enabled.map(({ name }) => name).join(", "));
}

function delivered({ now, messages, latest }: Facts): Link {
  const is = link("Deliveries");
  if (!latest) return is("neutral", "None", "", "No message is listed. A finished one is kept for seven days.");
  const unsent = [...UNSENT.keys()].reduce((sum, status) => sum + (messages.get(status) ?? 0), 0);
  const to = latest.subscriber === null ? "" : ` to ${latest.subscriber}${latest.device ? ` (${latest.device})` : ""}`;
  const said = `The latest message${to} ${fate(latest, now)}`;
  const sent = `${formatNumber(messages.get("sent") ?? 0)} sent`;
  // One that is on its way is no news, and would make the answer flicker.
  const isUnderWay =
    latest.status === "pending" &&
    Date.parse(latest.due ?? "") <= now + 2000 &&
    now - Date.parse(latest.due ?? "") < 5000;
  if (latest.status !== "sent" && !isUnderWay)
    return is(STATUS_TONES.get(latest.status) ?? "neutral", `Latest ${latest.status}`, sent, said);
  if (unsent === 0) return is("good", sent, "none failed", `Nothing is broken. ${said}`);
  return is(
    "warning",
    sent,
    `${formatNumber(unsent)} not sent`,
    `${said}, but ${formatCount(unsent, "earlier one has", "earlier ones have")} not been.`,
  );
}

export function follow(facts: Facts): Link[] {
  const { now, rule, person, notifications, made } = facts;
  const start = rule ? [events(rule, now), running(rule, now)] : [];
  if (notifications.length === 0) return start;
  const rest = person ? [subscribed(person, made), notified(facts), reachable(person)] : [notified(facts)];
  return [...start, ...rest, delivered(facts)];
}

/** The first link that is broken, or else the first that is in doubt or waiting, or else the last. */
export function verdict(links: readonly Link[]): { tone: Tone; sentence: string } {
  const tones: Tone[] = ["danger", "warning", "accent"];
  const decisive = tones.flatMap((tone) => links.find((each) => each.tone === tone) ?? [])[0] ?? links.at(-1);
  return { tone: decisive?.tone ?? "neutral", sentence: (decisive?.sentence ?? "").replace(/[^.]$/, "$&.") };
}
