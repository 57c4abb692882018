// Starts `seqdet label` on a temporary directory, and drives its page in headless Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const REPOSITORY = path.resolve(import.meta.dirname, "../..");
export const SEQDET =
  process.env.SEQDET ?? path.resolve(REPOSITORY, process.env.CARGO_TARGET_DIR ?? "target", "release/seqdet");
export const SIGN = fs.readFileSync(path.join(REPOSITORY, "examples/sign.jpg"));
export const SIGN_WORDS = ["CORNER", "BAKERY", "Fresh", "bread", "daily", "café", "€5"];
export const LABELS_FILE = "seqdet-labels.jsonl";
export const DRAFTS_FILE = ".seqdet/seqdet-labels/drafts.jsonl";
const TIMEOUT_MS = 120_000;

export function launchBrowser() {
  const candidates = process.env.PATH.split(path.delimiter).map((directory) => path.join(directory, "chromium"));
  const executablePath = process.env.CHROMIUM ?? candidates.find((candidate) => fs.existsSync(candidate));
  assert.ok(executablePath, "no `chromium` on PATH; install it, or set CHROMIUM");
  return chromium.launch({ executablePath });
}

export const runSeqdet = (directory, ...args) =>
  execFileSync(SEQDET, args, { cwd: directory, encoding: "utf8", stdio: "pipe" });

export const parseLines = (text) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** A 24-bit BMP file. `width` is a multiple of 4, so that rows need no padding. */
export function encodeBmp(width, height, getColor = () => [128, 128, 128]) {
  const bytes = Buffer.alloc(54 + 3 * width * height);
  bytes.write("BM");
  for (const [offset, value] of [
    [2, bytes.length],
    [10, 54],
    [14, 40],
    [18, width],
    [22, -height],
    [26, 0x180001],
  ]) {
    bytes.writeInt32LE(value, offset);
  }
  for (let index = 0; index < width * height; index += 1) {
    bytes.set(getColor(index % width, Math.floor(index / width)).toReversed(), 54 + 3 * index);
  }
  return bytes;
}

/** A directory and its server. `context` is a test's context, or anything else with `after`. */
export class Workspace {
  #servers = [];

  constructor(context, files = {}) {
    this.context = context;
    this.directory = fs.mkdtempSync(path.join(os.tmpdir(), "seqdet-label-"));
    for (const [name, content] of Object.entries(files)) fs.writeFileSync(this.resolve(name), content);
    context.after(async () => {
      await this.stopServer("SIGTERM");
      fs.rmSync(this.directory, { recursive: true });
    });
  }

  resolve(name) {
    return path.join(this.directory, name);
  }

  readLines(name = LABELS_FILE) {
    return parseLines(fs.readFileSync(this.resolve(name), "utf8"));
  }

  async startServer(...flags) {
    const server = spawn(SEQDET, ["label", this.directory, "--no-open", ...flags]);
    this.#servers.push({ server, exit: once(server, "exit") });
    const messages = server.stderr.toArray();
    for await (const line of createInterface(server.stdout)) return (this.url = line);
    assert.fail(`no address was printed: ${(await messages).join("")}`);
  }

  async stopServer(signal) {
    for (const { server, exit } of this.#servers.splice(0)) {
      server.kill(signal);
      await exit;
    }
  }

  /** Opens the page. The test fails if it throws or violates its Content Security Policy. */
  async openTab(browser, options = {}) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
    const errors = [];
    page.setDefaultTimeout(TIMEOUT_MS);
    page.on("pageerror", (error) => errors.push(error.stack));
    page.on("console", (message) => /Content Security Policy/.test(message.text()) && errors.push(message.text()));
    this.context.after(async () => {
      await page.close();
      assert.deepEqual(errors, []);
    });
    await page.goto(this.url);
    const tab = new Tab(page);
    await tab.waitForImage();
    return tab;
  }
}

export class Tab {
  constructor(page) {
    this.page = page;
  }

  waitForFrame() {
    return this.page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
  }

  async waitForImage() {
    await this.waitForFrame();
    await this.page.locator("#stage-loading").waitFor({ state: "hidden" });
  }

  async waitForSuggestions() {
    await this.waitForImage();
    await this.page.locator("#stage-suggesting").waitFor({ state: "hidden" });
    await this.waitForFrame();
  }

  waitForText(selector, hasText) {
    return this.page.locator(selector, { hasText }).first().waitFor();
  }

  waitUntilSaved() {
    return this.waitForText("#save-state", /^Saved$/);
  }

  async readText(selector) {
    await this.waitForFrame();
    return this.page.locator(selector).textContent();
  }

  /** The text of one column of a list's rows. */
  async listRows(list, column = ".name") {
    await this.waitForFrame();
    return this.page.locator(`${list} .row ${column}`).allTextContents();
  }

  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  async typeAndSubmit(text) {
    await this.page.keyboard.type(text);
    await this.press("Enter");
  }

  /** The position in the window of a point of a fitted image of the given size. */
  async locate([x, y], [width, height]) {
    const box = await this.page.locator("#canvas").boundingBox();
    const scale = Math.min((box.width - 48) / width, (box.height - 48) / height, 4);
    return [box.x + box.width / 2 + (x - width / 2) * scale, box.y + box.height / 2 + (y - height / 2) * scale];
  }

  async click(point, size) {
    await this.page.mouse.click(...(await this.locate(point, size)));
  }

  async drag(start, end, size) {
    const { mouse } = this.page;
    await mouse.move(...(await this.locate(start, size)));
    await mouse.down();
    await mouse.move(...(await this.locate(end, size)), { steps: 3 });
    await mouse.up();
  }

  async addWord(point, size, text) {
    await this.click(point, size);
    await this.typeAndSubmit(text);
  }

  /** The canvas's RGB at a position in the window. */
  async readPixel(position) {
    await this.waitForFrame();
    return this.page.locator("#canvas").evaluate((canvas, [x, y]) => {
      const { left, top } = canvas.getBoundingClientRect();
      return [
        ...canvas
          .getContext("2d")
          .getImageData(x - left, y - top, 1, 1)
          .data.slice(0, 3),
      ];
    }, position);
  }
}

export function assertNear(actual, expected, tolerance = 1) {
  const isNear = actual.flat().every((value, index) => Math.abs(value - expected.flat()[index]) <= tolerance);
  assert.ok(
    isNear && actual.length === expected.length,
    `${JSON.stringify(actual)} is not near ${JSON.stringify(expected)}`,
  );
}
