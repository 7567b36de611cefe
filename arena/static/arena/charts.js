// Draws the figures that the server has put into the page, in the colours of the theme.
import { currentStep, goTo } from "./board.js";

function themeColour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const colour = getComputedStyle(probe).color;
  probe.remove();
  return colour;
}

// Return the Plotly shapes that mark the move shown on the board: one vertical line, or none.
function cursor(data) {
  const step = currentStep();
  const trace = data.find(({ customdata }) => customdata?.includes(step));
  if (!trace) return [];
  const x = trace.x[trace.customdata.indexOf(step)];
  const line = { width: 1, color: themeColour("body-quiet-color") };
  return [{ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line }];
}

// Show on the board the move that is horizontally nearest to a click on `chart`.
function steer(chart, { clientX }) {
  const area = chart.querySelector(".nsewdrag")?.getBoundingClientRect();
  if (!area) return;
  const [low, high] = chart.layout.xaxis.range;
  const x = low + ((clientX - area.left) / area.width) * (high - low);
  const points = chart.data.flatMap((trace) => trace.customdata?.map((step, i) => ({ step, away: Math.abs(trace.x[i] - x) })) ?? []);
  const [nearest] = points.filter(({ step }) => step !== null).sort((a, b) => a.away - b.away);
  if (nearest) goTo(nearest.step);
}

let plotly;
export async function drawCharts() {
  if (!document.querySelector(".chart")) return;
  // Plotly is large, so only pages with a chart load it.
  plotly ??= new Promise((onload) => {
    const src = document.querySelector("meta[name=chart-script]").content;
    document.head.append(Object.assign(document.createElement("script"), { src, onload }));
  });
  await plotly;
  const [line, second, grid, text] = ["link-fg", "warn", "hairline-color", "body-quiet-color"].map(themeColour);
  const axis = { gridcolor: grid, zerolinecolor: text, automargin: true };
  for (const chart of document.querySelectorAll(".chart")) {
    const figure = chart.querySelector("script").textContent;
    if (chart.drawn === figure + text) continue;
    chart.drawn = figure + text;
    const { data, layout } = JSON.parse(figure);
    Plotly.react(chart, data, {
      ...layout,
      xaxis: { ...axis, zeroline: false, ...layout.xaxis },
      yaxis: { ...axis, ...layout.yaxis },
      shapes: cursor(data),
      legend: { orientation: "h", y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
      colorway: data[0].meta === "black" ? [second] : [line, second],
      font: { color: text, family: getComputedStyle(chart).fontFamily },
      margin: { t: 8, r: 8, b: 8, l: 8 },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      dragmode: false,
    }, { displayModeBar: false, responsive: true });
  }
}

// Plotly covers the page while a mouse button is down, so "click" would never reach the chart.
document.addEventListener("pointerdown", (event) => {
  const chart = event.target.closest(".chart");
  if (chart?.data) steer(chart, event);
}, true);
document.addEventListener("stepped", () => {
  for (const chart of document.querySelectorAll(".chart")) {
    if (chart.data) Plotly.relayout(chart, { shapes: cursor(chart.data) });
  }
});
new MutationObserver(drawCharts).observe(document.documentElement, { attributeFilter: ["data-theme"] });
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
