import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Workspace, encodeBmp, launchBrowser, parseLines, runSeqdet } from "./support.js";

const SIZE = [160, 160];
const RADIUS = 14;
const browser = await launchBrowser();
after(() => browser.close());

/** The centres of the three discs in image `index`, one in each third of its width. */
const listCenters = (index) => [0, 1, 2].map((disc) => [28 + 52 * disc, 25 + ((37 * index + 61 * disc) % 110)]);

function drawDiscs(index) {
  const centers = listCenters(index);
  const isInDisc = (x, y) => centers.some((center) => Math.hypot(x - center[0], y - center[1]) < RADIUS);
  return encodeBmp(...SIZE, (x, y) => (isInDisc(x, y) ? [220, 60, 40] : [40, 70 + ((x + y) % 24), 60]));
}

/** Six images, of which the first `doneCount` are labelled by clicks. */
async function labelDiscs(context, doneCount, ...flags) {
  const files = Object.fromEntries([0, 1, 2, 3, 4, 5].map((index) => [`${index}.bmp`, drawDiscs(index)]));
  const workspace = new Workspace(context, files);
  await workspace.startServer("--task", "voc-point", ...flags);
  const tab = await workspace.openTab(browser);
  await tab.press("c");
  await tab.typeAndSubmit("disc");
  for (let index = 0; index < doneCount; index += 1) {
    await tab.waitForText("#image-name", `${index}.bmp`);
    await tab.waitForSuggestions();
    await tab.press("r");
    for (const center of listCenters(index)) await tab.click(center, SIZE);
    await tab.press("d");
  }
  await tab.waitForText("#count-done", String(doneCount));
  await tab.page.getByRole("button", { name: "Train" }).click();
  await tab.page.getByRole("button", { name: "Start training" }).click();
  return { workspace, tab };
}

test("a model that is trained on clicks makes the suggestions, also after a restart", async (context) => {
  const recipe = ["steps=60", "batch=2", "crop=128", "optimiser.warm_up=5", "validation.times=1"];
  const { workspace, tab } = await labelDiscs(context, 5, ...recipe.map((assignment) => `--set=${assignment}`));
  await tab.page.locator("#run-summary", { hasText: /Training (finished|failed)/ }).waitFor({ timeout: 600_000 });
  const scores = [await tab.readText("#score-before"), await tab.readText("#score-after")].map(Number);
  assert.ok(scores[1] > scores[0] + 30, `${scores}: ${await tab.readText("#run-log")}`);
  const { run } = await (await fetch(`${workspace.url}api/changes`)).json();
  assert.ok(run.expectedSeconds <= run.elapsedSeconds, "the progress follows the steps, not only the time limit");
  const modelFile = await tab.readText("#run-model-file");
  await tab.press("Escape");
  await tab.waitForSuggestions();
  assert.equal(await tab.readText("#image-name"), "5.bmp");
  assert.ok((await tab.listRows("#instance-list")).includes("disc"));

  const [{ instances }] = parseLines(
    runSeqdet(workspace.directory, "run", "--model", modelFile, "--format=jsonl", "5.bmp"),
  );
  const isFound = ([x, y]) => instances.some(({ point }) => Math.hypot(point[0] - x, point[1] - y) < RADIUS);
  assert.ok(listCenters(5).every(isFound), JSON.stringify(instances));

  await workspace.stopServer("SIGTERM");
  await workspace.startServer();
  assert.match(await (await workspace.openTab(browser)).readText("#model-name"), /run-1/);
});

test("Stop ends a run", async (context) => {
  const { tab } = await labelDiscs(context, 2);
  await tab.page.getByRole("button", { name: "Stop" }).click();
  await tab.waitForText("#run-summary", "Training stopped");
  assert.match(await tab.readText("#model-name"), /shipped/);
});

test("a run's error is shown", async (context) => {
  const { tab } = await labelDiscs(context, 2, "--set=stepz=1");
  await tab.waitForText("#run-summary", "Training failed");
  assert.match(await tab.readText("#run-errors"), /stepz/);
});
