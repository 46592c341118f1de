// Offers a browser's agent the feed preview, where the browser has WebMCP.
document.modelContext?.registerTool?.({
  name: "preview_rss_network_web_feed",
  title: "Preview a web feed",
  description:
    "Find the RSS, Atom or JSON feed of a blog, news site, podcast or weather-alert service, and show its " +
    "first items as headlines, excerpts and links. Follows nothing. A failure gives {error, reason}.",
  inputSchema: {
    type: "object",
    properties: { url: { type: "string", description: "The address of a site, a page or a feed." } },
    required: ["url"],
  },
  annotations: { readOnlyHint: true, untrustedContentHint: true },
  // Failures are returned, since an agent is not told what a thrown error said.
  async execute(input, options) {
    try {
      const query = new URLSearchParams({ url: input?.url ?? "" });
      const response = await fetch(`/v1/web-feeds/preview?${query}`, { signal: options?.signal });
      return await response.json();
    } catch {
      return { error: "unavailable", reason: "The hub did not answer. Try again later." };
    }
  },
})?.catch?.(() => {}); // a browser's policy may refuse tools, and the page works without them
