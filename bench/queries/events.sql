-- Queries on the table of events_data.py, in the styles of Metabase, Grafana and Django. DuckDB sorts
-- text by bytes, so no answer depends on where the two orders differ. A name that starts with rows_
-- marks a query that returns or formats whole rows.

-- name: browsers
SELECT props->>'browser' AS browser, count(*) FROM events GROUP BY 1 ORDER BY 1;
-- name: paying_plans
SELECT name, count(*) FROM events WHERE (props->>'plan') IN ('business', 'enterprise') GROUP BY name ORDER BY 2 DESC;
-- name: nested_keys
SELECT props->'device'->>'os', props->'geo'->>'country', count(*) FROM events GROUP BY 1, 2 ORDER BY 1, 2;
-- name: metabase_path
SELECT ("events"."props" #>> array['geo', 'country']::text[])::text AS country, count(*) AS count
FROM "public"."events" GROUP BY 1 ORDER BY 1 ASC;
-- in DuckDB:
SELECT props->>'$.geo.country', count(*) FROM events GROUP BY 1 ORDER BY 1;
-- name: load_by_day
SELECT date_trunc('day', ts), avg((props->>'load_ms')::int), max((props->>'load_ms')::int)
FROM events GROUP BY 1 ORDER BY 1;
-- name: slow_mobile
SELECT count(*) FROM events WHERE (props->'device'->>'mobile')::boolean AND (props->>'load_ms')::numeric > 3000;
-- name: django_key
SELECT COUNT(*) AS "__count" FROM "events" WHERE ("events"."props" -> 'plan') = '"team"';
-- name: subscript
SELECT count(*) FROM events WHERE props['device']['os'] = '"Linux"';
-- in DuckDB:
SELECT count(*) FROM events WHERE (props->>'$.device.os') = 'Linux';
-- name: contains
SELECT count(*) FROM events WHERE props @> '{"plan": "team", "device": {"os": "iOS"}}';
-- in DuckDB:
SELECT count(*) FROM events WHERE (props->>'plan') = 'team' AND (props->>'$.device.os') = 'iOS';
-- name: has_key
SELECT name, count(*) FROM events WHERE props ? 'variant' GROUP BY name ORDER BY name;
-- in DuckDB:
SELECT name, count(*) FROM events WHERE json_exists(props, 'variant') GROUP BY name ORDER BY name;
-- name: rare_key
SELECT count(*) FROM events WHERE (props->>'flag_77') IS NOT NULL;
-- name: mixed_key
SELECT props->>'variant', count(*), sum(amount) FROM events GROUP BY 1 ORDER BY 1;
-- name: top_items
SELECT item, count(*) AS n FROM events, jsonb_array_elements_text(props->'items') AS item
WHERE name = 'purchase' GROUP BY item ORDER BY n DESC, item LIMIT 20;
-- in DuckDB:
SELECT item, count(*) AS n FROM (SELECT unnest(props->>'$.items[*]') AS item FROM events WHERE name = 'purchase')
GROUP BY item ORDER BY n DESC, item LIMIT 20;

-- name: has_tag
SELECT count(*) FROM events WHERE 'beta' = ANY (tags);
-- name: any_tag
SELECT name, count(*) FROM events WHERE tags && ARRAY['promo', 'vip'] GROUP BY name ORDER BY name;
-- name: all_tags
SELECT count(*) FROM events WHERE tags @> ARRAY['mobile', 'returning'];
-- name: tag_counts
SELECT tag, count(*) FROM (SELECT unnest(tags) AS tag FROM events) tagged GROUP BY tag ORDER BY tag;

-- name: daily_users
SELECT CAST("events"."ts" AS date) AS day, count(DISTINCT "events"."user_id") AS count
FROM "events" GROUP BY CAST("events"."ts" AS date) ORDER BY CAST("events"."ts" AS date) ASC;
-- name: one_user
SELECT name, count(*) FROM events WHERE user_id = 'c4ca4238-a0b9-2382-0dcc-509a6f75849b' GROUP BY name ORDER BY name;
-- name: top_users
SELECT user_id, count(*) AS n, sum(amount) FROM events GROUP BY user_id ORDER BY n DESC, user_id LIMIT 20;
-- name: distinct_pairs
SELECT count(DISTINCT (user_id, name)) FROM events;
-- name: revenue
SELECT name, sum(amount), avg(amount), max(amount) FROM events WHERE amount > 9.99 GROUP BY name ORDER BY name;
-- name: time_spent
SELECT name, extract(epoch FROM sum(duration)) FROM events WHERE duration > interval '30 seconds'
GROUP BY name ORDER BY name;
-- in DuckDB:
SELECT name, sum(epoch(duration)) FROM events WHERE duration > interval '30 seconds' GROUP BY name ORDER BY name;
-- name: subnet
SELECT count(*), count(DISTINCT ip) FROM events WHERE ip << '10.20.0.0/16';
-- in DuckDB:
SELECT count(*), count(DISTINCT ip) FROM events WHERE ip LIKE '10.20.%';
-- name: amount_histogram
SELECT width_bucket(amount, 0, 500, 20), count(*) FROM events WHERE amount IS NOT NULL GROUP BY 1 ORDER BY 1;
-- in DuckDB:
SELECT floor(amount / 25)::int + 1, count(*) FROM events WHERE amount IS NOT NULL GROUP BY 1 ORDER BY 1;

-- name: regex
SELECT count(*) FROM events WHERE url ~ '/checkout/[a-z]+-lamp/\d+';
-- in DuckDB:
SELECT count(*) FROM events WHERE regexp_matches(url, '/checkout/[a-z]+-lamp/\d+');
-- name: regex_any_case
SELECT name, count(*) FROM events WHERE url ~* 'UTM_SOURCE=(social|video)' GROUP BY name ORDER BY name;
-- in DuckDB:
SELECT name, count(*) FROM events WHERE regexp_matches(url, 'UTM_SOURCE=(social|video)', 'i') GROUP BY name ORDER BY name;
-- name: similar
SELECT count(*) FROM events WHERE url SIMILAR TO '%/(docs|help)/%';
-- in DuckDB:
SELECT count(*) FROM events WHERE regexp_matches(url, '/(docs|help)/');
-- name: campaigns
SELECT substring(url FROM 'utm_campaign=(\w+)') AS campaign, count(*) FROM events WHERE url LIKE '%utm_campaign=%'
GROUP BY 1 ORDER BY 1;
-- in DuckDB:
SELECT regexp_extract(url, 'utm_campaign=(\w+)', 1), count(*) FROM events WHERE url LIKE '%utm_campaign=%'
GROUP BY 1 ORDER BY 1;
-- name: page_shapes
SELECT regexp_replace(url, '/\d+.*', '') AS shape, count(*) AS n FROM events GROUP BY 1 ORDER BY n DESC, shape LIMIT 20;
-- name: sections
SELECT split_part(url, '/', 3), split_part(url, '/', 4), count(*) FROM events GROUP BY 1, 2 ORDER BY 1, 2;
-- name: django_icontains
SELECT COUNT(*) AS "__count" FROM "events" WHERE UPPER("events"."url"::text) LIKE UPPER('%wool-rug%');
-- name: labels
SELECT replace(name, '_', ' ') || ' on ' || left(browser, 3) AS label, count(*) FROM events GROUP BY 1 ORDER BY 1;
-- name: referrer_range
SELECT name, min(referrer), max(referrer) FROM events WHERE referrer >= 'https://shop' GROUP BY name ORDER BY name;
-- name: months
SELECT to_char(ts, 'YYYY-MM'), count(*), sum(amount) FROM events GROUP BY 1 ORDER BY 1;
-- in DuckDB:
SELECT strftime(ts, '%Y-%m'), count(*), sum(amount) FROM events GROUP BY 1 ORDER BY 1;

-- name: one_day
SELECT name, count(*) FROM events WHERE ts::date = date '2025-06-15' GROUP BY name ORDER BY name;
-- name: one_month
SELECT browser, count(*) FROM events WHERE date_trunc('month', ts) = timestamptz '2025-03-01 00:00:00+00'
GROUP BY browser ORDER BY browser;
-- name: django_local_day
SELECT COUNT(*) AS "__count" FROM "events" WHERE ("events"."ts" AT TIME ZONE 'America/New_York')::date = '2025-11-02';
-- name: local_hours
SELECT extract(hour FROM ts AT TIME ZONE 'Europe/Berlin') AS hour, count(*) FROM events GROUP BY 1 ORDER BY 1;
-- name: last_week
SELECT name, count(*) FROM events WHERE ts >= now() - (now() - timestamptz '2025-12-25 00:00:00+00')
GROUP BY name ORDER BY name;
-- name: grafana_series
SELECT floor(extract(epoch FROM ts) / 3600) * 3600 AS "time", name AS metric, count(*) AS value FROM events
WHERE ts BETWEEN '2025-09-01T00:00:00Z' AND '2025-09-08T00:00:00Z' GROUP BY 1, 2 ORDER BY 1, 2;
-- name: metabase_weeks
SELECT CAST(date_trunc('week', "events"."ts" + interval '1 day') AS date) + interval '-1 day' AS week, count(*) AS count
FROM "events" WHERE "events"."name" = 'purchase' GROUP BY 1 ORDER BY 1 ASC;

-- name: rows_latest
SELECT event_id, ts::date AS day, name, url, props->>'plan' FROM events ORDER BY ts DESC LIMIT 20;
-- name: rows_next_page
SELECT event_id, name, url FROM events
WHERE (ts, event_id) > (timestamptz '2025-08-01 00:00:00+00', '80000000-0000-4000-8000-000000000000'::uuid)
ORDER BY ts, event_id LIMIT 50;
-- name: rows_by_uuid
SELECT event_id, user_id, url FROM events ORDER BY event_id LIMIT 100;
