import { Monitor, Moon, Sun } from "lucide-react";
import type { ReactNode } from "react";
import { setTheme, useTheme } from "../theme";
import { Segmented } from "../ui";

const THEMES = [
  { value: "system", label: "System theme", icon: Monitor },
  { value: "light", label: "Light theme", icon: Sun },
  { value: "dark", label: "Dark theme", icon: Moon },
] as const;

export function ThemeSwitch(): ReactNode {
  return <Segmented label="Theme" options={THEMES} value={useTheme()} onChange={setTheme} compact />;
}
