<?xml version="1.0" encoding="utf-8"?>
<rss version="2.0" xmlns:atom="http://www.w3.org/2005/Atom" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:media="http://search.yahoo.com/mrss/">
  <channel>
    <title>{{ channel.title }}</title>
    <link>{{ absolute(channel.page_path) }}</link>
    <atom:link rel="self" type="application/rss+xml" href="{{ absolute(channel.own_path) }}"/>
    <description>{{ channel.description }}</description>
    {% for item in channel.items %}
    {% set card = item.card %}
    <item>
      <title>{{ card["title"] }}</title>
      {% if card.get("url") %}
      <link>{{ card.url }}</link>
      {% endif %}
      <guid isPermaLink="false">{{ item.id }}</guid>
      {% if item.sharers_path %}
      <comments>{{ absolute(item.sharers_path) }}</comments>
      {% endif %}
      <pubDate>{{ date(item.at) }}</pubDate>
      {% if card.get("author") %}
      <dc:creator>{{ card.author }}</dc:creator>
      {% endif %}
      {# Readers treat a description as HTML, so plain text is escaped twice. #}
      {% if item.remark %}
      {% set body %}<blockquote>{{ item.remark }}</blockquote>{% if card.get("excerpt") %}<p>{{ card.excerpt }}</p>{% endif %}{% endset %}
      <description>{{ body | forceescape }}</description>
      <net:remark xmlns:net="urn:rssnetwork:1">{{ item.remark }}</net:remark>
      {% elif card.get("excerpt") %}
      <description>{{ card.excerpt | escape | forceescape }}</description>
      {% endif %}
      {% if card.get("imageUrl") %}
      <media:thumbnail url="{{ card.imageUrl }}"/>
      {% endif %}
      {% if card.get("enclosure") %}
      <enclosure url="{{ card.enclosure.url }}" type="{{ card.enclosure.get('type', 'audio/mpeg') }}" length="0"/>
      {% endif %}
    </item>
    {% endfor %}
  </channel>
</rss>
