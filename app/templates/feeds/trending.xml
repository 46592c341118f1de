<?xml version="1.0" encoding="utf-8"?>
<rss version="2.0" xmlns:atom="http://www.w3.org/2005/Atom" xmlns:media="http://search.yahoo.com/mrss/">
  <channel>
    <title>{{ settings.site_name }}: trending this {{ period }}</title>
    <link>{{ absolute("/trending?window=" ~ period) }}</link>
    <atom:link rel="self" type="application/rss+xml" href="{{ absolute('/trending.rss?window=' ~ period) }}"/>
    <description>The articles that people on independent feed readers shared most in the past {{ period }}.</description>
    {% for trend in trends %}
    <item>
      <title>{{ trend.article.title }}</title>
      <link>{{ trend.article.url }}</link>
      <guid isPermaLink="false">{{ trend.article.key }}</guid>
      <comments>{{ absolute("/articles/" ~ trend.article.key) }}</comments>
      <pubDate>{{ date(trend.last_shared_at) }}</pubDate>
      {# Readers take a description for HTML, so plain text is escaped twice. #}
      {% if trend.article.excerpt %}
      <description>{{ trend.article.excerpt | escape | forceescape }}</description>
      {% endif %}
      {% if trend.article.image_url %}
      <media:thumbnail url="{{ trend.article.image_url }}"/>
      {% endif %}
    </item>
    {% endfor %}
  </channel>
</rss>
