/** Makes the pages of tests/e2e/page_inputs.py, and opens them as a user would. */
import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { launch, nextFrames } from "./browser.mjs";

const root = fileURLToPath(new URL("../..", import.meta.url));
const program = resolve(process.env.HOTLENS ?? join(root, "build/hotlens"));
export const folder = mkdtempSync(join(tmpdir(), "hotlens-page-"));

const python = process.env.PYTHON ?? "/usr/bin/python3";
const making = promisify(execFile)(python, ["-B", join(root, "tests/e2e/page_inputs.py"), folder]);
const [browser] = await Promise.all([launch(), making]);
const context = await browser.newContext({ viewport: { width: 1400, height: 900 } });
context.setDefaultTimeout(15_000);
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** Runs hotlens among the files of a run. */
export function hotlens(run, ...words) {
  const env = { ...process.env, XDG_CACHE_HOME: join(folder, "cache") };
  return execFileSync(program, words, { cwd: join(folder, run), env, maxBuffer: 1 << 28, stdio: "pipe" }).toString();
}

export function tablesOf(run, ...words) {
  return JSON.parse(hotlens(run, ...words, "--format", "json")).tables;
}

/** Any console message, uncaught error, alert, or request but that for the file itself fails the test. */
export async function visit(file, fragment, body) {
  const url = pathToFileURL(join(folder, file)).href;
  const page = await context.newPage();
  const faults = [];
  page.on("console", (message) => faults.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => dialog.type() === "prompt" || faults.push(`dialog: ${dialog.message()}`));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(`request: ${request.url()}`));
  try {
    await page.goto(`${url}#${fragment}`);
    await drawn(page);
    await body(page);
  } finally {
    await page.close();
    assert.deepEqual(faults, []);
  }
}

export async function drawn(page) {
  await page.waitForSelector("main[data-view], #frames", { state: "attached" });
  await nextFrames(page);
}

/** `body` gets the run's page and its JSON report. */
export function pageTest(title, run, fragment, body) {
  const path = join(folder, `${run}.json`);
  test(title, { skip: !existsSync(path) && "its input is not here" }, () =>
    visit(`${run}.html`, fragment, (page) => body(page, JSON.parse(readFileSync(path, "utf8")))),
  );
}

/** Does something, and waits until the page has drawn the result. */
export async function settled(page, action) {
  await action;
  await nextFrames(page);
}

export function openTab(page, title) {
  return settled(page, page.locator(".bar nav").getByText(title, { exact: true }).click());
}

export function card(page, title) {
  return page.locator(`section[aria-label*="${title}" i]`).first();
}

/** The rows of a table as shown, by heading: each cell's text, or with `exact` the whole value behind it. */
export function shownRows(locator, exact = false) {
  return locator.locator("table:has(thead)").evaluate((table, wantsExact) => {
    const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
    const text = (cell) => (wantsExact && cell.title) || cell.textContent;
    return [...table.tBodies[0].rows].map((row) =>
      Object.fromEntries([...row.cells].map((cell, i) => [headings[i], text(cell)])),
    );
  }, exact);
}

/** The line beneath a flame graph, call tree or timeline. */
export function details(page) {
  return page.locator(".details").evaluate((element) => ({
    name: element.querySelector("strong")?.textContent,
    ...Object.fromEntries(
      [...element.querySelectorAll("dt")].map((term) => [term.textContent, term.nextSibling.textContent]),
    ),
  }));
}

export function parseCsv(text) {
  const [heading, ...lines] = text
    .trimEnd()
    .split("\n")
    .map((line) =>
      [...`${line},`.matchAll(/"((?:[^"]|"")*)",|([^,]*),/g)].map(
        ([, quoted, plain]) => quoted?.replaceAll('""', '"') ?? plain,
      ),
    );
  return lines.map((fields) => Object.fromEntries(fields.map((field, i) => [heading[i], field])));
}

export async function savedCsv(page, locator) {
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    locator.getByText("CSV", { exact: true }).click(),
  ]);
  return readFileSync(await download.path(), "utf8");
}

export const commas = (count) => count.toLocaleString("en");
export const percent = (share) => (share === 1 ? "100%" : `${(100 * share).toFixed(1)}%`);
export const sum = (rows, id) => rows.reduce((total, row) => total + Number(row[id]), 0);
