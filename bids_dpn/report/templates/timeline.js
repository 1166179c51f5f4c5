// The timeline: the groups' mean response in one region, and the film and the brain at one volume.
// Its data come from report/timeline.py. Users' text only ever enters the page as text.
(async () => {
  const MARGIN = { left: 42, right: 12, top: 36 };
  const PLOT_HEIGHT = 170, STRIP_HEIGHT = 16, AXIS_HEIGHT = 36;
  const PIXELS_A_TICK = 70, PIXELS_A_LETTER = 6.5;
  const HIGHER = [178, 24, 43], LOWER = [33, 102, 172], CHOSEN = [0, 190, 120];
  const WHITE = [255, 255, 255], BLACK = [0, 0, 0];
  const SCALE_QUANTILE = 0.999; // of the differences, for the ends of the colour scale

  const byId = id => document.getElementById(id);
  const data = JSON.parse(byId("timeline-data").textContent);
  const chart = byId("chart"), slider = byId("slider");
  const state = { film: data.films[0], region: 0, volume: 0, pair: [0, 1], limit: 1 };
  let scales, cursor;

  // Reading the data

  async function unpacked(text) {
    const bytes = Uint8Array.from(atob(text), letter => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Int16Array(await new Response(stream).arrayBuffer());
  }

  async function values(text) {
    return Float32Array.from(await unpacked(text), value => (value === data.unknown ? NaN : value * data.unit));
  }

  const timeOf = volume => state.film.start + volume * data.tr;
  const volumeAt = time => Math.min(Math.max(Math.floor((time - state.film.start) / data.tr), 0), state.film.volumes - 1);
  const course = array => array.subarray(state.region * state.film.volumes, (state.region + 1) * state.film.volumes);
  const pair = () => state.pair.map(index => state.film.groups[index]);
  const moments = () => state.film.moments.filter(moment => moment.significant);
  const showing = (items, time) => items.filter(item => item.start <= time && time < item.stop);

  // Making elements

  function html(tag, text, parent) {
    const element = parent.appendChild(document.createElement(tag));
    element.textContent = text;
    return element;
  }

  function svg(tag, attributes, text = "", parent = chart) {
    const element = parent.appendChild(document.createElementNS(chart.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  }

  // The chart

  function ticks(low, high, count) {
    const rough = (high - low) / Math.max(count, 2), power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find(factor => factor * power >= rough);
    const found = [];
    for (let index = Math.ceil(low / step); index * step <= high; index++) found.push(+(index * step).toPrecision(8));
    return found;
  }

  function makeScales(width) {
    const start = timeOf(0), stop = timeOf(state.film.volumes);
    let low = -0.2, high = 0.2;
    for (const group of state.film.groups) {
      const margin = course(group.margin);
      course(group.mean).forEach((mean, volume) => {
        if (Number.isNaN(mean)) return;
        low = Math.min(low, mean - (margin[volume] || 0));
        high = Math.max(high, mean + (margin[volume] || 0));
      });
    }
    const span = width - MARGIN.left - MARGIN.right;
    return {
      start, stop, low, high, span,
      x: time => MARGIN.left + (span * (Math.min(Math.max(time, start), stop) - start)) / (stop - start),
      y: value => MARGIN.top + (PLOT_HEIGHT * (high - value)) / (high - low),
      time: x => start + ((x - MARGIN.left) / span) * (stop - start),
    };
  }

  function drawAxes(bottom) {
    const { x, y, start, stop, span } = scales, middle = MARGIN.left + span / 2;
    const label = (text, at, height, anchor = "middle") => svg("text", { x: at, y: height, "text-anchor": anchor }, text);
    for (const value of ticks(scales.low, scales.high, 5)) {
      svg("path", { d: `M${x(start)} ${y(value)}H${x(stop)}`, stroke: value ? "#e1e6ea" : "#8997a3" });
      label(value, MARGIN.left - 4, y(value) + 4, "end");
    }
    svg("text", { transform: `translate(10 ${MARGIN.top + PLOT_HEIGHT / 2}) rotate(-90)`, "text-anchor": "middle" }, "Signal (SD)");
    for (const time of ticks(start, stop, span / PIXELS_A_TICK)) {
      svg("path", { d: `M${x(time)} ${bottom}v4`, stroke: "#4d5a66" });
      label(time, x(time), bottom + 16);
    }
    label("Scan time (s)", middle, bottom + 31);
    const filmEnd = data.scenes.length ? Math.min(data.scenes.at(-1).stop, stop) : stop;
    for (const time of ticks(Math.max(start - data.delay, 0), filmEnd - data.delay, span / PIXELS_A_TICK)) {
      svg("path", { d: `M${x(time + data.delay)} ${MARGIN.top}v-4`, stroke: "#4d5a66" });
      label(time, x(time + data.delay), MARGIN.top - 7);
    }
    label("Film time that the signal responds to (s)", middle, 12);
  }

  function drawResponse(group) {
    const mean = course(group.mean), margin = course(group.margin);
    const point = (volume, shift) =>
      `${scales.x(timeOf(volume + 0.5)).toFixed(1)} ${scales.y(mean[volume] + shift * (margin[volume] || 0)).toFixed(1)}`;
    const stretches = [[]]; // of volumes that have data
    mean.forEach((value, volume) => (Number.isNaN(value) ? stretches.push([]) : stretches.at(-1).push(volume)));
    for (const volumes of stretches.filter(stretch => stretch.length)) {
      const band = [...volumes.map(volume => point(volume, 1)), ...volumes.map(volume => point(volume, -1)).reverse()];
      svg("path", { d: `M${band.join("L")}Z`, fill: group.colour, opacity: 0.2, class: "band" });
      const line = volumes.map(volume => point(volume, 0)).join("L");
      svg("path", { d: `M${line}`, stroke: group.colour, "stroke-width": 1.6, fill: "none", class: "mean" });
    }
  }

  function drawStrip(items, top, nameOf) {
    items.forEach((item, index) => {
      if (item.stop < scales.start || item.start >= scales.stop) return;
      const left = scales.x(item.start), width = Math.max(scales.x(item.stop) - left, 1);
      svg("rect", { x: left, y: top + 2, width, height: STRIP_HEIGHT - 2, fill: index % 2 ? "#c5ced6" : "#dde3e8" });
      const name = nameOf(item) || "";
      if (name.length * PIXELS_A_LETTER < width) {
        svg("text", { x: left + width / 2, y: top + STRIP_HEIGHT - 3, "text-anchor": "middle" }, name);
      }
    });
  }

  function drawChart() {
    const width = chart.parentNode.clientWidth;
    const strips = [[data.scenes, scene => scene.caption], [state.film.events, event => event.trial_type]]
      .filter(([items]) => items.length);
    const bottom = MARGIN.top + PLOT_HEIGHT + strips.length * STRIP_HEIGHT;
    scales = makeScales(width);
    chart.replaceChildren();
    chart.setAttribute("viewBox", `0 0 ${width} ${bottom + AXIS_HEIGHT}`);
    for (const moment of moments()) {
      const left = scales.x(moment.start), right = scales.x(moment.stop);
      svg("rect", { x: left, y: MARGIN.top, width: right - left, height: PLOT_HEIGHT, fill: "#f0e442", opacity: 0.4 });
      svg("text", { x: (left + right) / 2, y: MARGIN.top + 12, "text-anchor": "middle" }, moment.number);
    }
    drawAxes(bottom);
    state.film.groups.forEach(drawResponse);
    strips.forEach(([items, nameOf], row) => drawStrip(items, MARGIN.top + PLOT_HEIGHT + row * STRIP_HEIGHT, nameOf));
    cursor = svg("path", { d: `M0 ${MARGIN.top}V${bottom}`, stroke: "#1c2630" });
    slider.style.width = `${scales.span + 16}px`; // the thumb is about 16 pixels wide
    slider.style.marginLeft = `${MARGIN.left - 8}px`;
    showVolume(state.volume);
  }

  // The film and the brain at one volume

  function showScreen(time) {
    const screen = byId("screen"), filmTime = time - data.delay;
    const [scene] = showing(data.scenes, time);
    const isOver = data.scenes.length && time >= data.scenes.at(-1).stop;
    screen.replaceChildren();
    if (scene?.frame) Object.assign(html("img", "", screen), { src: scene.frame, alt: `Frame of scene ${scene.scene}` });
    const where = filmTime < 0 ? "before the film" : isOver ? "after the film" : `film ${filmTime.toFixed(1)} s`;
    const when = `Scan ${time.toFixed(1)} s, ${where}`;
    html("b", when, html("p", "", screen));
    slider.ariaValueText = when;
    if (scene) html("p", [`Scene ${scene.scene}`, scene.emotion, scene.caption].filter(Boolean).join(": "), screen);
    const events = state.film.events.filter(event => event.start < time + data.tr && (time < event.stop || time <= event.start));
    if (events.length) html("p", `Event: ${[...new Set(events.map(event => event.trial_type))].join(", ")}`, screen);
    const signals = state.film.groups.map(group => {
      const mean = course(group.mean)[state.volume];
      return `${group.name} ${Number.isNaN(mean) ? "n/a" : mean.toFixed(2)}`;
    });
    html("p", `Signal: ${signals.join(", ")}`, screen);
  }

  function colourOf(difference) {
    const strength = Math.min(Math.abs(difference) / state.limit, 1) || 0;
    return (difference > 0 ? HIGHER : LOWER).map(end => 255 + strength * (end - 255));
  }

  function paint(view, colours, outlined) {
    const { regions, brightness, width, picture } = view;
    const neighbours = [-1, 1, -width, width];
    for (let pixel = 0; pixel < regions.length; pixel++) {
      const region = regions[pixel];
      const onOutline = outlined.has(region) && neighbours.some(step => regions[pixel + step] !== region);
      const colour = (onOutline ? outlined.get(region) : colours[region]) || WHITE;
      const shade = Number.isNaN(brightness[pixel]) || onOutline ? 1 : brightness[pixel];
      for (let channel = 0; channel < 3; channel++) picture.data[4 * pixel + channel] = colour[channel] * shade;
      picture.data[4 * pixel + 3] = 255;
    }
    view.canvas.getContext("2d").putImageData(picture, 0, 0);
  }

  function showBrain(time) {
    const [first, second] = pair();
    const colours = data.regions.map((_, region) => {
      const at = region * state.film.volumes + state.volume;
      return colourOf(first.mean[at] - second.mean[at]);
    });
    const outlined = new Map();
    for (const moment of showing(moments(), time)) {
      const isOfPair = !moment.pair || moment.pair.every(name => name === first.name || name === second.name);
      for (const region of isOfPair ? moment.regions : []) outlined.set(region, BLACK);
    }
    outlined.set(state.region, CHOSEN);
    for (const view of data.views) paint(view, colours, outlined);
  }

  function showVolume(volume) {
    state.volume = slider.value = volume;
    cursor.setAttribute("transform", `translate(${scales.x(timeOf(volume + 0.5))})`);
    showScreen(timeOf(volume));
    showBrain(timeOf(volume) + data.tr / 1000); // so that rounding does not put a moment's first volume before it
  }

  // Choices

  function chooseRegion(region) {
    state.region = byId("region").value = region;
    drawChart();
  }

  function choosePair(first, second) {
    state.pair = [first, second];
    byId("pair").value = state.pair.join();
    const [a, b] = pair();
    const sizes = a.mean.map((mean, at) => Math.abs(mean - b.mean[at]) || 0).sort();
    state.limit = sizes[Math.floor(SCALE_QUANTILE * (sizes.length - 1))] || 1;
    byId("low").textContent = `${a.name} minus ${b.name}: \u2212${state.limit.toFixed(2)}`;
    byId("high").textContent = `+${state.limit.toFixed(2)} SD`;
  }

  function chooseMoment(moment) {
    const names = state.film.groups.map(group => group.name);
    if (moment.pair) choosePair(...moment.pair.map(name => names.indexOf(name)).sort());
    state.region = moment.lead;
    const [first, second] = pair().map(group => course(group.mean));
    const start = volumeAt(moment.start + data.tr / 2), stop = volumeAt(moment.stop - data.tr / 2) + 1;
    const gaps = first.map((mean, volume) => Math.abs(mean - second[volume]) || 0).subarray(start, stop);
    state.volume = start + Math.max(gaps.indexOf(Math.max(...gaps)), 0); // where the groups lie farthest apart
    chooseRegion(moment.lead);
  }

  function chooseFilm(index) {
    const film = (state.film = data.films[index]);
    slider.max = film.volumes - 1;
    state.volume = 0;
    for (const id of ["keys", "pair", "jumps", "region"]) byId(id).replaceChildren();
    film.groups.forEach((group, first) => {
      const key = html("span", `${group.name} `, byId("keys"));
      key.className = "key";
      key.style.setProperty("--colour", group.colour);
      film.groups.slice(first + 1).forEach((other, further) => {
        html("option", `${group.name} minus ${other.name}`, byId("pair")).value = [first, first + 1 + further].join();
      });
    });
    byId("pair").parentNode.hidden = film.groups.length < 3;
    const named = new Set(moments().flatMap(moment => moment.regions));
    const others = [...data.regions.keys()].filter(region => !named.has(region));
    for (const [label, regions] of [["Significant in a moment", [...named]], ["Other regions", others]]) {
      if (!regions.length) continue;
      const list = Object.assign(html("optgroup", "", byId("region")), { label });
      for (const region of regions) html("option", data.regions[region], list).value = region;
    }
    for (const moment of moments()) {
      html("button", `Moment ${moment.number}`, byId("jumps")).onclick = () => chooseMoment(moment);
      byId("jumps").append(" ");
    }
    choosePair(0, 1);
    film.moments.length ? chooseMoment(film.moments[0]) : chooseRegion(0);
  }

  async function addView(view) {
    view.regions = await unpacked(view.regions);
    view.brightness = await values(view.brightness);
    const figure = html("figure", "", byId(view.isSurface ? "surfaces" : "slices"));
    const height = view.regions.length / view.width;
    view.canvas = Object.assign(html("canvas", "", figure), { width: view.width, height, role: "img", ariaLabel: view.title });
    view.picture = new ImageData(view.width, height);
    html("figcaption", view.title, figure);
    const regionAt = event => {
      const zoom = view.width / view.canvas.clientWidth;
      return view.regions[Math.floor(event.offsetY * zoom) * view.width + Math.floor(event.offsetX * zoom)];
    };
    view.canvas.onpointermove = event => (view.canvas.title = data.regions[regionAt(event)] || "");
    view.canvas.onclick = event => regionAt(event) >= 0 && chooseRegion(regionAt(event));
  }

  for (const group of data.films.flatMap(film => film.groups)) {
    group.mean = await values(group.mean);
    group.margin = await values(group.margin);
  }
  for (const view of data.views) await addView(view);
  data.films.forEach((film, index) => (html("option", film.run || "1", byId("run")).value = index));
  byId("run").parentNode.hidden = data.films.length < 2;
  byId("brain").hidden = !data.views.length;
  byId("timeline").hidden = false;

  byId("run").onchange = event => chooseFilm(+event.target.value);
  byId("region").onchange = event => chooseRegion(+event.target.value);
  byId("pair").onchange = event => {
    choosePair(...event.target.value.split(",").map(Number));
    showVolume(state.volume);
  };
  slider.oninput = () => showVolume(+slider.value);
  chart.onpointermove = chart.onpointerdown = event => {
    showVolume(volumeAt(scales.time(event.clientX - chart.getBoundingClientRect().left)));
  };
  addEventListener("resize", drawChart);
  chooseFilm(0);
})();
