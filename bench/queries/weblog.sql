-- Queries on the table of weblog_table.sql. Each ORDER BY under a LIMIT leaves no tie between
-- different rows, so that every engine must return the same ones.

-- name: all_views
SELECT count(*) FROM views;
-- name: campaign_views
SELECT count(*) FROM views WHERE campaign_id > 0;
-- name: totals
SELECT sum(response_bytes), avg(load_ms), count(age) FROM views;
-- name: date_span
SELECT min(viewed_at), max(viewed_at) FROM views;
-- name: revenue
SELECT count(revenue), sum(revenue), avg(revenue) FROM views WHERE NOT is_bounce;
-- name: load_spread
SELECT stddev_samp(load_ms), avg(scroll_depth) FROM views WHERE http_status = 200;
-- name: arithmetic
SELECT sum(screen_width::int * screen_height), sum(response_bytes % 1024), max(load_ms * 3 + 7),
    sum(CASE WHEN load_ms > 1000 THEN 1 ELSE 0 END), sum(coalesce(age, 0))
FROM views;

-- name: users
SELECT count(DISTINCT user_id) FROM views;
-- name: phrases
SELECT count(DISTINCT search_phrase) FROM views;
-- name: users_by_region
SELECT region_id, count(DISTINCT user_id) AS users FROM views
GROUP BY region_id ORDER BY users DESC, region_id LIMIT 10;
-- name: country_summary
SELECT country, count(*), avg(load_ms), sum(revenue), count(DISTINCT session_id) FROM views
GROUP BY country ORDER BY country;
-- name: users_by_phone
SELECT os, phone_model, count(DISTINCT user_id) AS users FROM views WHERE phone_model <> ''
GROUP BY os, phone_model ORDER BY users DESC, os, phone_model LIMIT 10;
-- name: users_by_phrase
SELECT search_phrase, count(DISTINCT user_id) AS users FROM views WHERE search_phrase <> ''
GROUP BY search_phrase ORDER BY users DESC, search_phrase LIMIT 10;
-- name: platforms
SELECT DISTINCT browser, os, is_mobile FROM views ORDER BY browser, os, is_mobile;

-- name: campaigns
SELECT campaign_id, count(*) AS n FROM views WHERE campaign_id > 0
GROUP BY campaign_id ORDER BY n DESC, campaign_id;
-- name: browser_errors
SELECT browser, browser_version, count(*), count(*) FILTER (WHERE http_status >= 400),
    bool_or(is_refresh)
FROM views GROUP BY browser, browser_version ORDER BY browser, browser_version;
-- name: hours
SELECT extract(hour FROM viewed_at) AS hour_of_day, count(*), avg(load_ms) FROM views
GROUP BY hour_of_day ORDER BY hour_of_day;
-- name: top_phrases
SELECT search_phrase, count(*) AS n FROM views WHERE search_phrase <> ''
GROUP BY search_phrase ORDER BY n DESC, search_phrase LIMIT 10;
-- name: engine_phrases
SELECT search_engine, search_phrase, count(*) AS n FROM views WHERE search_phrase <> ''
GROUP BY search_engine, search_phrase ORDER BY n DESC, search_engine, search_phrase LIMIT 10;
-- name: top_users
SELECT user_id, count(*) AS n FROM views GROUP BY user_id ORDER BY n DESC, user_id LIMIT 10;
-- name: user_phrases
SELECT user_id, search_phrase, count(*) AS n FROM views
GROUP BY user_id, search_phrase ORDER BY n DESC, user_id, search_phrase LIMIT 10;
-- name: user_hours
SELECT user_id, date_trunc('hour', viewed_at) AS started, count(*) AS n FROM views
GROUP BY user_id, started ORDER BY n DESC, user_id, started LIMIT 10;
-- name: heavy_sessions
SELECT session_id, count(*) AS n, sum(response_bytes) AS bytes, avg(scroll_depth) FROM views
GROUP BY session_id ORDER BY bytes DESC, session_id LIMIT 10;
-- name: duplicate_views
SELECT view_id, client_ip, count(*) AS n, max(load_ms) FROM views
GROUP BY view_id, client_ip ORDER BY n DESC, view_id, client_ip LIMIT 10;
-- name: subnets
SELECT client_ip - client_ip % 256 AS subnet, count(*) AS n FROM views
GROUP BY subnet ORDER BY n DESC, subnet LIMIT 10;
-- name: top_urls
SELECT url, count(*) AS n FROM views GROUP BY url ORDER BY n DESC, url LIMIT 10;
-- name: long_urls
SELECT site_id, avg(length(url)) AS characters, count(*) FROM views
GROUP BY site_id HAVING count(*) > 1000 ORDER BY characters DESC, site_id LIMIT 25;
-- name: referrer_hosts
SELECT split_part(referrer, '/', 3) AS host, count(*) AS n, min(referrer) FROM views
WHERE referrer <> '' GROUP BY host ORDER BY n DESC, host LIMIT 25;

-- name: one_visit
SELECT count(*), min(viewed_at) FROM views WHERE session_id = 4611686018427387904;
-- name: url_search
SELECT count(*) FROM views WHERE url LIKE '%kamo%';
-- name: title_search
SELECT count(*), avg(load_ms) FROM views WHERE title ILIKE '%RUKA%';
-- name: searched_pages
SELECT search_phrase, min(url), min(title), count(*) AS n FROM views
WHERE title LIKE '%kamo%' AND url NOT LIKE '%/archive/%' AND search_phrase <> ''
GROUP BY search_phrase ORDER BY n DESC, search_phrase LIMIT 10;

-- name: first_matches
SELECT * FROM views WHERE url LIKE '%kamo%' ORDER BY viewed_at, view_id LIMIT 10;
-- name: slowest_views
SELECT view_id, url, title, load_ms FROM views ORDER BY load_ms DESC, view_id LIMIT 10;
-- name: latest_searches
SELECT viewed_at, search_phrase FROM views WHERE search_phrase <> ''
ORDER BY viewed_at DESC, search_phrase LIMIT 10;
-- name: first_phrases
SELECT search_phrase FROM views WHERE search_phrase <> '' ORDER BY search_phrase LIMIT 10;

-- name: site_titles
SELECT title, count(*) AS n FROM views
WHERE site_id = 3 AND viewed_on BETWEEN DATE '2024-03-04' AND DATE '2024-03-24' AND NOT is_refresh
GROUP BY title ORDER BY n DESC, title LIMIT 10;
-- name: site_entries
SELECT traffic_source, CASE WHEN search_engine = 0 THEN referrer ELSE '' END AS origin, url,
    count(*) AS n
FROM views WHERE site_id = 1 AND viewed_on >= DATE '2024-03-18' AND NOT is_refresh
GROUP BY traffic_source, origin, url ORDER BY n DESC, traffic_source, origin, url
LIMIT 10 OFFSET 500;
-- name: site_screens
SELECT screen_width, screen_height, url_hash, count(*) AS n FROM views
WHERE site_id IN (2, 5, 8) AND traffic_source IN (1, 2) AND viewed_on < DATE '2024-03-15'
GROUP BY screen_width, screen_height, url_hash
ORDER BY n DESC, screen_width, screen_height, url_hash LIMIT 10 OFFSET 100;
-- name: minutes
SELECT date_trunc('minute', viewed_at) AS started, count(*) FROM views
WHERE viewed_at >= TIMESTAMP '2024-03-10 00:00' AND viewed_at < TIMESTAMP '2024-03-12 00:00'
GROUP BY started ORDER BY started LIMIT 60 OFFSET 600;
