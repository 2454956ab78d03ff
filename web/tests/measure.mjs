/** For bench/groups/page.py. Usage: measure.mjs FILE VIEW. Prints JSON: the seconds from opening the page until that
 * view is drawn, its notes, and for the timeline the frame rates while it zooms from all of it to a millionth. */
import { pathToFileURL } from "node:url";
import { launch } from "./browser.mjs";

const [file, view] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1600, height: 1000 } });
await page.goto(`${pathToFileURL(file)}#view=${view}`);
await page.waitForSelector(`main[data-view=${view}]`);
const result = await page.evaluate(async () => {
  const frame = () => new Promise(requestAnimationFrame);
  await frame();
  await frame();
  const seconds = performance.now() / 1000;
  const notes = [...document.querySelectorAll("main > .note")].map((note) => note.textContent);
  if (document.querySelector("main").dataset.view !== "timeline") return { seconds, notes };

  const rates = [];
  const spans = new Set();
  for (let burst = 0; burst < 12; burst++) {
    const start = await frame();
    let end = start;
    for (let step = 0; step < 20; step++) {
      const turn = { deltaY: burst < 6 ? -20 : 20, ctrlKey: true, clientX: 900, clientY: 300, cancelable: true };
      document.querySelector("canvas").dispatchEvent(new WheelEvent("wheel", turn));
      end = await frame();
    }
    spans.add(document.querySelector("output").textContent);
    rates.push(20_000 / (end - start));
  }
  if (spans.size < 6) throw new Error("the timeline did not zoom");
  return { seconds, notes, rates, spans: [...spans] };
});
console.log(JSON.stringify(result));
await browser.close();
