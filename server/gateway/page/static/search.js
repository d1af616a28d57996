// From the options that the user has set to the search that will run.

const ALTERNATIVES = 3;

/** The options that a sample leaves unused, at the values that it has for them. */
export const WHILE_SAMPLING = { beam_size: 1, n_best: 1 };

export const startOf = (options, name) => options.find((option) => option.name === name)?.start;

/**
 * What the model will use for the options that bear on each other, where the user has not set them.
 * `options` are the model's, and `chosen` holds the user's values by name.
 */
export function implied(options, chosen) {
  const value = (name) => chosen[name] ?? startOf(options, name);
  // To narrow the choice of tokens is to ask for a sample.
  const temperature = startOf(options, "temperature") || (chosen.top_k > 0 || chosen.top_p < 1 ? 1 : 0);
  const isSampling = (chosen.temperature ?? temperature) > 0;
  const best = options.find((option) => option.name === "n_best");
  const n_best = Math.min(Math.max(ALTERNATIVES, best?.start), value("beam_size"), best?.maximum);
  return { isSampling, values: { temperature, n_best, ...(isSampling && WHILE_SAMPLING) } };
}

/** The options to send, and the search in words. A sample gets a seed, so that it can be repeated. */
export function settle(options, chosen) {
  const { isSampling, values } = implied(options, chosen);
  const all = { ...values, ...chosen, ...(isSampling && WHILE_SAMPLING) };
  if (isSampling) all.seed ??= startOf(options, "seed") ?? Math.floor(Math.random() * 2 ** 31);
  const changed = options.filter(({ name, start }) => name in chosen || (name in all && all[name] !== start));
  const beam = all.beam_size ?? startOf(options, "beam_size");
  const unsampled = beam > 1 ? `beam of ${beam}` : "greedy search";
  return {
    sent: Object.fromEntries(changed.map(({ name }) => [name, all[name]])),
    inWords: isSampling
      ? `one sample at temperature ${all.temperature}, seed ${JSON.stringify(all.seed)}`
      : unsampled,
  };
}

/** Options as a model's `options` input takes them. */
export function queryString(values) {
  const spelled = (value) => encodeURIComponent(String(value.rawJSON ?? value).toWellFormed());
  return Object.entries(values)
    .map(([name, value]) => `${name}=${spelled(value)}`)
    .join("&");
}
