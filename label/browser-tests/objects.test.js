import assert from "node:assert/strict";
import { after, test } from "node:test";
import { DRAFTS_FILE, Workspace, assertNear, encodeBmp, launchBrowser } from "./support.js";

const SIZE = [400, 300];
const browser = await launchBrowser();
after(() => browser.close());

test("classes are chosen by name and by number, and counted", async (context) => {
  const workspace = new Workspace(context, { "a.bmp": encodeBmp(...SIZE) });
  await workspace.startServer("--task", "voc-point");
  let tab = await workspace.openTab(browser);
  await tab.waitForSuggestions();
  await tab.press("r");
  await tab.addWord([50, 50], SIZE, "seed");
  await tab.click([100, 50], SIZE);
  await tab.click([150, 50], SIZE);
  await tab.press("c");
  await tab.typeAndSubmit("weed");
  // Right after a click, a number key changes that object. Once the pointer has left it, only the next one.
  await tab.click([200, 150], SIZE);
  await tab.press("1");
  await tab.page.mouse.move(...(await tab.locate([300, 150], SIZE)));
  await tab.press("2");
  await tab.click([300, 150], SIZE);
  await tab.press("i", "d");
  await tab.waitForText("#count-done", "1");
  const { instances } = workspace.readLines()[0];
  assert.deepEqual(
    instances.map(({ label }) => label),
    ["seed", "seed", "weed", "seed", "weed"],
  );
  assert.equal(instances[4].difficult, true);

  await workspace.stopServer("SIGTERM");
  await workspace.startServer();
  tab = await workspace.openTab(browser);
  assert.deepEqual(await tab.listRows("#class-list"), ["seed", "weed"]);
  assert.deepEqual(await tab.listRows("#class-list", ".detail"), ["3 / 3", "2 / 2"]);
});

test("a task with boxes draws, resizes and moves them", async (context) => {
  const workspace = new Workspace(context, { "a.bmp": encodeBmp(...SIZE) });
  await workspace.startServer("--task", "voc-box");
  const tab = await workspace.openTab(browser);
  await tab.drag([150, 100], [50, 40], SIZE);
  await tab.typeAndSubmit("crate");
  await tab.drag([150, 100], [250, 200], SIZE);
  await tab.drag([150, 120], [170, 130], SIZE);
  await tab.waitUntilSaved();
  const [{ rect, point, label }, ...others] = workspace.readLines(DRAFTS_FILE)[0].instances;
  assertNear([...rect, ...point], [70, 50, 270, 210, 170, 130], 1.5);
  assert.deepEqual([label, others], ["crate", []]);
});

test("the markers of a crowd follow the image when it is panned", async (context) => {
  const crowd = Array.from({ length: 500 }, (_, index) => ({ point: [index % 50, index / 5], label: "a" }));
  const labels = JSON.stringify({ image: "a.bmp", instances: [...crowd, { point: [200, 200], label: "a" }] });
  const workspace = new Workspace(context, { "a.bmp": encodeBmp(...SIZE), "labels.jsonl": labels });
  await workspace.startServer();
  const tab = await workspace.openTab(browser);
  const [x, y] = await tab.locate([200, 200], SIZE);
  const markerColor = await tab.readPixel([x, y]);
  await tab.press("Shift+ArrowLeft");
  assert.notDeepEqual(markerColor, [128, 128, 128]);
  assert.deepEqual([await tab.readPixel([x + 80, y]), await tab.readPixel([x, y])], [markerColor, [128, 128, 128]]);
});
