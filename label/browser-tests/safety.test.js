import assert from "node:assert/strict";
import fs from "node:fs";
import { after, test } from "node:test";
import { DRAFTS_FILE, Workspace, encodeBmp, launchBrowser } from "./support.js";

const SIZE = [400, 300];
const BLANK = encodeBmp(...SIZE);
const browser = await launchBrowser();
after(() => browser.close());

const listDraftWords = (workspace) => workspace.readLines(DRAFTS_FILE)[0].instances.map(({ text }) => text);

test("a killed server is shown, and what was shown as saved is there after a restart", async (context) => {
  const workspace = new Workspace(context, { "a.bmp": BLANK });
  await workspace.startServer();
  let tab = await workspace.openTab(browser);
  await tab.addWord([100, 100], SIZE, "durable");
  await tab.waitUntilSaved();
  await workspace.stopServer("SIGKILL");
  await tab.waitForText("#alert", /server has stopped.*All changes were saved/);
  await tab.click([300, 200], SIZE);
  assert.equal(await tab.page.locator("#editor").isVisible(), false);

  await workspace.startServer();
  tab = await workspace.openTab(browser);
  assert.deepEqual(await tab.listRows("#instance-list"), ["durable"]);
});

test("a failed save is shown, and retried until it succeeds", async (context) => {
  const workspace = new Workspace(context, { "a.bmp": BLANK, "b.bmp": BLANK });
  await workspace.startServer();
  const tab = await workspace.openTab(browser);
  // No file can be renamed over a directory, even by root.
  fs.mkdirSync(workspace.resolve(DRAFTS_FILE));
  await tab.addWord([100, 100], SIZE, "pending");
  await tab.waitForText("#alert", /a\.bmp is not saved: .*drafts\.jsonl/);
  await tab.press("ArrowRight");
  assert.equal(await tab.readText("#save-state"), "Not saved");
  fs.rmdirSync(workspace.resolve(DRAFTS_FILE));
  await tab.waitUntilSaved();
  assert.deepEqual([listDraftWords(workspace), await tab.readText("#alert")], [["pending"], ""]);
});

test("late suggestions that change nothing are not saved", async (context) => {
  const workspace = new Workspace(context, { "a.bmp": BLANK });
  await workspace.startServer();
  const tab = await workspace.openTab(browser);
  const release = Promise.withResolvers();
  await tab.page.route("**/suggestions", (route) => release.promise.then(() => route.continue()));
  await tab.page.reload();
  await tab.waitForImage();
  await tab.addWord([100, 100], SIZE, "early");
  await tab.waitUntilSaved();

  const saveRequests = [];
  tab.page.on("request", (request) => request.method() !== "GET" && saveRequests.push(request.url()));
  release.resolve();
  await tab.waitForSuggestions();
  assert.deepEqual([saveRequests, listDraftWords(workspace)], [[], ["early"]]);
});

test("two tabs see each other's changes, and concurrent ones are merged", async (context) => {
  const workspace = new Workspace(context, { "a.bmp": BLANK });
  await workspace.startServer();
  const first = await workspace.openTab(browser);
  const second = await workspace.openTab(browser);
  await first.addWord([50, 50], SIZE, "deleted");
  await second.waitForText("#instance-list", "deleted");

  // The second tab's save is held until the first tab's has arrived.
  const release = Promise.withResolvers();
  await second.page.route("**/annotation", (route) => release.promise.then(() => route.continue()));
  await second.addWord([300, 250], SIZE, "second");
  await first.press("Delete");
  await first.addWord([200, 150], SIZE, "first");
  await first.waitUntilSaved();
  release.resolve();
  await second.waitUntilSaved();
  assert.deepEqual(listDraftWords(workspace), ["first", "second"]);
  await first.waitForText("#instance-list", "second");
  for (const tab of [first, second]) assert.deepEqual(await tab.listRows("#instance-list"), ["first", "second"]);
});

test("file names and transcriptions stay text, and a damaged image cannot be marked as done", async (context) => {
  const name = `<b id="bold">&amp; #1 100% é?.bmp`;
  const text = "<i>a</i>&lt;";
  const workspace = new Workspace(context, { [name]: BLANK, "damaged.jpg": "not an image" });
  await workspace.startServer();
  const tab = await workspace.openTab(browser);
  await tab.addWord([100, 100], SIZE, text);
  assert.deepEqual([await tab.readText("#image-name"), await tab.listRows("#instance-list")], [name, [text]]);
  await tab.press("d");
  await tab.waitForText("#stage-error-message", "damaged.jpg: not an image");
  await tab.press("d", "y");
  await tab.waitUntilSaved();
  assert.deepEqual(
    workspace.readLines().map((line) => [line.image, line.instances[0].text]),
    [[name, text]],
  );
});
