// A flash fades in a few steps, all cells' together. An animation for each would restyle and repaint it in every frame.

export type Flash = "change" | "rise" | "fall";

/** Each step's strength, in percent. */
const STEPS = [100, 100, 92, 80, 64, 46, 28, 12];
const STEP_MS = 110;

const fading = new Map<HTMLElement, { colour: Flash; step: number }>();

function paint(element: HTMLElement, colour: Flash, step: number): void {
  const strength = STEPS[step];
  element.style.backgroundColor = strength
    ? `color-mix(in srgb, var(--flash-${colour}) ${strength}%, transparent)`
    : "";
}

function fade(): void {
  for (const [element, state] of fading) {
    state.step++;
    if (STEPS[state.step] !== STEPS[state.step - 1]) paint(element, state.colour, state.step);
    if (state.step === STEPS.length || !element.isConnected) fading.delete(element);
  }
  if (fading.size > 0) setTimeout(fade, STEP_MS);
}

export function flash(element: HTMLElement, colour: Flash): void {
  if (fading.size === 0) setTimeout(fade, STEP_MS);
  const last = fading.get(element);
  if (last?.colour !== colour || STEPS[last.step] !== STEPS[0]) paint(element, colour, 0);
  fading.set(element, { colour, step: 0 });
}
