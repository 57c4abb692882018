// Measures the three figures of docs/label.md#speed: `npm run bench`. Nothing here passes or fails.

import fs from "node:fs";
import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { LABELS_FILE, SIGN, Workspace, launchBrowser, runSeqdet } from "./support.js";

const IMAGE_COUNT = 10_000;
const POINT_COUNT = 5000;
const PAN_FRAME_COUNT = 240;
const browser = await launchBrowser();

function summarize(milliseconds) {
  const sorted = milliseconds.toSorted((first, second) => first - second);
  const getQuantile = (fraction) => sorted[Math.round(fraction * (sorted.length - 1))].toFixed(0);
  return `median ${getQuantile(0.5)} ms, 95th percentile ${getQuantile(0.95)} ms, max ${getQuantile(1)} ms (n = ${sorted.length})`;
}

/** The CPU time of all of the browser's processes, which other load on the machine hardly changes. */
async function readBrowserCpuMs() {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  return 1000 * processInfo.reduce((sum, { cpuTime }) => sum + cpuTime, 0);
}

/** A JPEG file of the given size: `source`, enlarged by `scale` and repeated. */
async function tileImage(source, size, scale) {
  const page = await browser.newPage();
  const base64 = await page.evaluate(
    async ([source, size, scale]) => {
      const canvas = new OffscreenCanvas(...size);
      const context = canvas.getContext("2d");
      context.scale(scale, scale);
      context.fillStyle = context.createPattern(
        await createImageBitmap(new Blob([Uint8Array.fromBase64(source)])),
        "repeat",
      );
      context.fillRect(0, 0, ...size);
      return (await (await canvas.convertToBlob({ type: "image/jpeg", quality: 0.9 })).bytes()).toBase64();
    },
    [source.toString("base64"), size, scale],
  );
  await page.close();
  return Buffer.from(base64, "base64");
}

/** The server's startup, plus the time from the tab's navigation until the first image is on the screen. */
async function measureOpening(context, isLabelled) {
  const workspace = new Workspace(context, { "0.jpg": SIGN });
  const instances = Array.from({ length: 10 }, (_, index) => ({ point: [30 * index, 100], text: `word${index}` }));
  const names = Array.from({ length: IMAGE_COUNT }, (_, index) => `${index}.jpg`);
  for (const name of names.slice(1)) fs.linkSync(workspace.resolve(names[0]), workspace.resolve(name));
  const lines = names.map((image) => `${JSON.stringify({ image, instances })}\n`);
  if (isLabelled) fs.writeFileSync(workspace.resolve(LABELS_FILE), lines.join(""));
  const durations = [];
  for (let repeat = 0; repeat < 5; repeat += 1) {
    const start = performance.now();
    await workspace.startServer();
    const startupMs = performance.now() - start;
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    await page.addInitScript(() => {
      window.firstImageTime = (async () => {
        do await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
        while (!document.querySelector("#stage-loading")?.hidden);
        return performance.now();
      })();
    });
    await page.goto(workspace.url);
    durations.push(startupMs + (await page.evaluate(() => window.firstImageTime)));
    await page.close();
    await workspace.stopServer("SIGTERM");
  }
  console.log(`open ${IMAGE_COUNT} ${isLabelled ? "labelled" : "new"} images: ${summarize(durations)}`);
}

/** From the key press to the end of the frame that has the next image and its suggestions. */
async function measureNextImage(context, size, pauseMs) {
  const count = 12;
  const workspace = new Workspace(context);
  runSeqdet(
    workspace.directory,
    "synth",
    "--out",
    ".scenes",
    "--count",
    String(count + 1),
    "--width=640",
    "--height=480",
  );
  for (const name of fs.readdirSync(workspace.resolve(".scenes/images"))) {
    const scene = fs.readFileSync(workspace.resolve(`.scenes/images/${name}`));
    fs.writeFileSync(workspace.resolve(`${name}.jpg`), await tileImage(scene, size, size[0] / 640));
  }
  await workspace.startServer();
  const tab = await workspace.openTab(browser);
  await tab.waitForSuggestions();
  const durations = [];
  for (let index = 0; index < count; index += 1) {
    await sleep(pauseMs);
    durations.push(
      await tab.page.evaluate(async () => {
        const start = performance.now();
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
        do await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
        while (document.querySelector(":is(#stage-loading, #stage-suggesting):not([hidden])"));
        return performance.now() - start;
      }),
    );
  }
  console.log(`next image of ${size.join("x")}, after ${pauseMs} ms on each: ${summarize(durations)}`);
}

/** The intervals between frames, while each frame drags the image along a circle. */
async function measurePanning(context) {
  const size = [8660, 5774];
  const instances = Array.from({ length: POINT_COUNT }, (_, index) => ({
    point: [((index * 0.754878) % 1) * size[0], ((index * 0.56984) % 1) * size[1]],
    label: `class ${index % 3}`,
  }));
  const labels = JSON.stringify({ image: "large.jpg", instances });
  const workspace = new Workspace(context, { "large.jpg": await tileImage(SIGN, size, 1), [LABELS_FILE]: labels });
  await workspace.startServer();
  const tab = await workspace.openTab(browser);
  for (let stage = 0; stage < 4; stage += 1) {
    await tab.page.mouse.move(640, 400);
    await tab.page.mouse.down({ button: "right" });
    const initialCpuMs = await readBrowserCpuMs();
    const intervals = await tab.page.evaluate(async (frameCount) => {
      const times = [];
      for (let frame = 0; frame <= frameCount; frame += 1) {
        const [clientX, clientY] = [640 + 200 * Math.sin(frame / 20), 200 + 200 * Math.cos(frame / 20)];
        document
          .querySelector("#canvas")
          .dispatchEvent(new PointerEvent("pointermove", { pointerId: 1, clientX, clientY }));
        times.push(await new Promise(requestAnimationFrame));
      }
      return times.slice(1).map((time, index) => time - times[index]);
    }, PAN_FRAME_COUNT);
    const cpuMs = ((await readBrowserCpuMs()) - initialCpuMs) / PAN_FRAME_COUNT;
    await tab.page.mouse.up({ button: "right" });
    console.log(
      `frames while panning 50 megapixels at ${await tab.readText("#zoom-level")}: ${summarize(intervals)}; CPU ${cpuMs.toFixed(1)} ms`,
    );
    await tab.press("+", "+", "+");
  }
}

const benchmarks = {
  "open-new": (context) => measureOpening(context, false),
  "open-labelled": (context) => measureOpening(context, true),
  "next-small": (context) => measureNextImage(context, [1280, 960], 2000),
  "next-large": (context) => measureNextImage(context, [4000, 3000], 5000),
  pan: measurePanning,
};
console.log(`${os.availableParallelism()} cores, load average ${os.loadavg()[0]}`);
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(benchmarks)) {
  const cleanups = [];
  try {
    await benchmarks[name]({ after: (cleanup) => cleanups.push(cleanup) });
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}
await browser.close();
