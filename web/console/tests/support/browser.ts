import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, type LaunchOptions, type Page } from "@playwright/test";
import { PASSWORD, type Server } from "./server.ts";

/** The browser that `CHROMIUM` names, or else the one on the path, or else Playwright's own. */
export function launchOptions(): LaunchOptions {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = ["chromium", "chromium-browser", "google-chrome"]
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find((path) => existsSync(path));
  const executablePath = process.env.CHROMIUM ?? onPath;
  return { ...(executablePath === undefined ? {} : { executablePath }), args: ["--disable-quic", "--disable-gpu"] };
}

interface SignIn {
  /** Where to go, as in `#/catalog`. */
  route?: string;
  user?: string;
  password?: string;
}

/** Opens the console, signs in by its form, and waits until it is connected. */
export async function signIn(page: Page, server: Server, options: SignIn = {}): Promise<void> {
  const { route = "", user = "admin", password = PASSWORD } = options;
  await page.goto(`${server.consoleUrl}/${route}`);
  await page.getByLabel("User", { exact: true }).fill(user);
  await page.getByRole("textbox", { name: "Password" }).fill(password);
  await page.getByRole("button", { name: "Sign in" }).click();
  await expect(page.getByRole("status", { name: "Connection" })).toHaveText("Connected");
}
