// What has become of a message, in words.
import { formatAgo, formatCount, formatTime } from "../../format";
import type { Tone } from "../../ui";
import { STATUS } from "../system/vitals";

export interface Delivery {
  id: string;
  type: string;
  subscriber: string | null;
  device: string | null;
  channel: string | null;
  address: string | null;
  status: string;
  attempts: number;
  error: string | null;
  created: string;
  due: string | null;
  finished: string | null;
  collecting: boolean;
  /** How many notifications it holds. Null for a row that only counts messages which are not listed. */
  size: number | null;
}

export const DELIVERY_COLUMNS = `id, type, subscriber, device, channel, address, ${STATUS} AS status, attempts, error,
  created, due, finished, collecting, cardinality(notifications) AS size`;

/** The worst first. */
export const STATUS_TONES = new Map<string, Tone>([
  ["failed", "danger"],
  ["undeliverable", "danger"],
  ["expired", "danger"],
  ["retrying", "warning"],
  ["throttled", "warning"],
  ["pending", "accent"],
  ["sent", "good"],
]);

/** As `RETRY DELIVERIES` has it, but for what has been sent. */
export function canRetry({ status, size }: Delivery): boolean {
  return size !== null && status !== "pending" && status !== "sent";
}

/** The rest of a sentence that begins "The message". */
export function fate(delivery: Delivery, now: number): string {
  const { status, attempts, error, due, finished, collecting, channel } = delivery;
  const cause = error === null ? "" : `: ${error}`;
  const next = due === null ? "" : formatAgo(due, now);
  switch (status) {
    case "sent":
      return `was sent ${formatAgo(finished ?? now, now)}`;
    case "failed":
      return `failed after ${formatCount(attempts, "attempt")}${cause}`;
    case "retrying":
      return `will be tried again ${next}, after ${formatCount(attempts, "attempt")}${cause}`;
    case "undeliverable":
      return `could not be delivered${cause}`;
    case "expired":
      return `expired before it could be sent${cause}`;
    case "throttled":
      return `was throttled${cause}`;
  }
  if (collecting) return `is waiting for its digest to close, ${next}`;
  if (due !== null && Date.parse(due) > now + 2000) return `is held by not_before until ${formatTime(due)}, ${next}`;
  return `is due, and waiting for its turn on ${channel ?? "its channel"}`;
}

/** The same, to stand beside the status. */
export function remark(delivery: Delivery, now: number): string {
  const { status, error } = delivery;
  return error !== null && !["sent", "pending", "retrying"].includes(status)
    ? error
    : fate(delivery, now).replace(/^(is|was) /, "");
}

/** Of the messages that the latest notification made, the one that fared worst. `latest` is newest first. */
export function worstOfLatest(latest: readonly Delivery[]): Delivery | undefined {
  const batch = latest.filter(({ created }) => created === latest[0]?.created);
  return [...STATUS_TONES.keys()].flatMap((status) => batch.find((each) => each.status === status) ?? [])[0];
}
