import assert from "node:assert/strict";
import fs from "node:fs";
import { after, test } from "node:test";
import {
  DRAFTS_FILE,
  SIGN,
  SIGN_WORDS,
  Workspace,
  assertNear,
  encodeBmp,
  launchBrowser,
  parseLines,
  runSeqdet,
} from "./support.js";

const SIZE = [400, 300];
const BLANK = encodeBmp(...SIZE);
const browser = await launchBrowser();
after(() => browser.close());

async function openProject(context, files, ...flags) {
  const workspace = new Workspace(context, files);
  await workspace.startServer(...flags);
  const tab = await workspace.openTab(browser);
  await tab.waitForSuggestions();
  return { workspace, tab };
}

test("suggestions are reviewed from the keyboard, and only a done image reaches the labels", async (context) => {
  const { workspace, tab } = await openProject(context, { "a.jpg": SIGN, "b.jpg": SIGN, "c.jpg": SIGN });
  assert.deepEqual(await tab.listRows("#instance-list"), SIGN_WORDS);
  await tab.press("Enter", "Enter", "e");
  await tab.typeAndSubmit("BAKERS");
  await tab.press("Delete", "i");
  await tab.waitUntilSaved();
  assert.equal(await tab.readText("#suggestion-count"), "3 suggestions");
  assert.deepEqual(workspace.readLines(), []);

  await tab.press("d", "Escape");
  assert.equal(await tab.readText("#image-status"), "Started");
  await tab.press("d", "a");
  await tab.waitForText("#image-name", "b.jpg");
  await tab.waitForSuggestions();
  await tab.press("Enter", "Enter");
  await tab.waitUntilSaved();
  await tab.waitForText("#count-started", "1");

  const records = parseLines(runSeqdet(workspace.directory, "inspect", ".", "--format", "jsonl"));
  assert.equal(records.length, 1);
  const [{ instances }] = workspace.readLines();
  assert.deepEqual(
    instances.map(({ text }) => text),
    ["CORNER", "BAKERS", "###", "daily", "café", "€5"],
  );
  for (const instance of instances) assert.deepEqual(Object.keys(instance).sort(), ["point", "text"]);
});

test("a word is added, moved, deleted, undone and redone", async (context) => {
  const { workspace, tab } = await openProject(context, { "a.bmp": BLANK });
  const readInstances = async () => {
    await tab.waitUntilSaved();
    return workspace.readLines(DRAFTS_FILE)[0]?.instances;
  };
  await tab.addWord([100, 80], SIZE, "naïve");
  await tab.click([300, 60], SIZE);
  await tab.page.keyboard.type("kept");
  assert.equal(await tab.readText("#save-state"), "Editing");
  await tab.click([300, 250], SIZE);
  await tab.page.keyboard.type("cancelled");
  await tab.press("Escape");
  await tab.drag([100, 80], [150, 200], SIZE);
  assertNear(
    (await readInstances()).map(({ point }) => point),
    [
      [150, 200],
      [300, 60],
    ],
  );
  await tab.press("Delete");
  assert.deepEqual(
    (await readInstances()).map(({ text }) => text),
    ["kept"],
  );
  await tab.press("Control+z", "Control+z");
  assertNear((await readInstances())[0].point, [100, 80]);
  await tab.press("Control+Shift+Z");
  assertNear((await readInstances())[0].point, [150, 200]);
  await tab.press("Control+z", "Control+z", "Control+z");
  assert.equal(await readInstances(), undefined);
  assert.equal(await tab.readText("#image-status"), "New");
});

test("an image without labels is done only after a confirmation", async (context) => {
  const { workspace, tab } = await openProject(context, { "a.bmp": BLANK, "b.bmp": BLANK });
  await tab.press("d", "d", "d", "Enter");
  assert.equal(await tab.readText("#image-status"), "New");
  await tab.press("d", "y");
  await tab.waitForText("#count-done", "1");
  assert.deepEqual(workspace.readLines(), [{ image: "a.bmp", width: 400, height: 300, instances: [] }]);
  await tab.press("ArrowLeft");
  await tab.waitForImage();
  await tab.press("Shift+D");
  await tab.waitUntilSaved();
  assert.deepEqual(workspace.readLines(), []);
});

test("a click lands on the pixel under it after zooming and panning, where tiles show full resolution", async (context) => {
  const size = [4400, 200];
  const getColor = (x) => (x % 2 === 0 ? [255, 0, 0] : [0, 0, 255]);
  // This task ships no model, so none reads the large image.
  const { workspace, tab } = await openProject(context, { "wide.bmp": encodeBmp(...size, getColor) }, "--task", "kie");
  const position = (await tab.locate([3000, 100], size)).map(Math.round);
  await tab.page.mouse.move(...position);
  await tab.page.mouse.wheel(0, -2400);
  await tab.waitForText("#zoom-level", /^\d{4}%/);
  await tab.press("Shift+ArrowRight");
  const clickPosition = [position[0] - 80, position[1]];
  let pixel;
  do pixel = await tab.readPixel(clickPosition);
  while (Math.abs(pixel[0] - pixel[2]) < 255);
  await tab.page.mouse.click(...clickPosition);
  await tab.typeAndSubmit("12.50");
  await tab.typeAndSubmit("total");
  await tab.waitUntilSaved();
  const [{ point, text, label }] = workspace.readLines(DRAFTS_FILE)[0].instances;
  assertNear(point, [3000, 100], 4);
  assert.deepEqual([pixel, text, label], [getColor(Math.floor(point[0])), "12.50", "total"]);
});

test("existing labels are corrected in a copy that keeps their shapes and fields", async (context) => {
  const polygon = [
    [50, 50],
    [150, 50],
    [150, 90],
    [50, 90],
  ];
  const instances = [{ text: "OPFN", polygon, label: "sign", attributes: { lit: "yes" }, line: 0, paragraph: 0 }];
  const original = JSON.stringify({ image: "a.bmp", instances });
  const { workspace, tab } = await openProject(context, { "a.bmp": BLANK, "labels.jsonl": original });
  assert.equal(await tab.readText("#image-status"), "Done");
  await tab.addWord([70, 60], SIZE, "OPEN");
  await tab.waitUntilSaved();
  const [record] = parseLines(runSeqdet(workspace.directory, "inspect", ".", "--format", "jsonl"));
  assert.deepEqual(record.instances, [{ ...instances[0], text: "OPEN", point: [100, 70] }]);
  assert.equal(fs.readFileSync(workspace.resolve("labels.jsonl"), "utf8"), original);
});

test("suggesting again adds only the words that have no label", async (context) => {
  const { tab } = await openProject(context, { "a.jpg": SIGN });
  await tab.press("Enter", "Enter", "r");
  assert.deepEqual(await tab.listRows("#instance-list"), SIGN_WORDS.slice(0, 1));
  await tab.press("s");
  await tab.waitForText("#suggestion-count", "6 suggestions");
  assert.deepEqual(await tab.listRows("#instance-list"), SIGN_WORDS);
});

test("the list is filtered, searched, and ordered by certainty", async (context) => {
  const { tab } = await openProject(context, { "a.jpg": SIGN, "b.jpg": SIGN, "c.bmp": BLANK });
  await tab.press("a", "d", "u");
  await tab.waitForText("#count-done", "1");
  await tab.waitForText("#image-list .row:first-child", "c.bmp");
  assert.deepEqual(await tab.listRows("#image-list"), ["c.bmp", "b.jpg", "a.jpg"]);
  await tab.page.click("#filter-new");
  assert.deepEqual(await tab.listRows("#image-list"), ["c.bmp", "b.jpg"]);
  await tab.press("/");
  await tab.typeAndSubmit("C.B");
  assert.equal(await tab.readText("#image-name"), "c.bmp");
});

test("a narrow window has every control in view", async (context) => {
  const workspace = new Workspace(context, { "a.bmp": BLANK, "b.bmp": BLANK });
  await workspace.startServer();
  const tab = await workspace.openTab(browser, { viewport: { width: 360, height: 640 }, hasTouch: true });
  await tab.page.touchscreen.tap(...(await tab.locate([390, 150], SIZE)));
  await tab.page.keyboard.type("edge");
  for (const control of await tab.page.locator("button:visible, input:visible").all()) {
    const { x, y, width, height } = await control.boundingBox();
    assert.ok(x >= 0 && y >= 0 && x + width <= 360 && y + height <= 640, await control.textContent());
  }
  await tab.page.getByRole("button", { name: "Image list" }).tap();
  await tab.page.getByRole("option", { name: "b.bmp" }).tap();
  await tab.waitForText("#image-name", "b.bmp");
  await tab.waitUntilSaved();
  assert.equal(workspace.readLines(DRAFTS_FILE)[0].instances[0].text, "edge");
});
