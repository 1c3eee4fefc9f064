-- Analysts' queries on the table of weblog_table.sql. Each returns few rows, so that the client's
-- time does not count, and none depends on the order of rows with equal keys.

-- name: sessionize
WITH marked AS (
    SELECT user_id, viewed_at, view_id,
        CASE WHEN viewed_at - lag(viewed_at) OVER (PARTITION BY user_id ORDER BY viewed_at, view_id)
            <= interval '30 minutes' THEN 0 ELSE 1 END AS starts
    FROM views),
numbered AS (
    SELECT user_id, sum(starts) OVER (PARTITION BY user_id ORDER BY viewed_at, view_id) AS visit
    FROM marked)
SELECT least(pages, 10) AS pages, count(*)
FROM (SELECT count(*) AS pages FROM numbered GROUP BY user_id, visit) visits GROUP BY 1 ORDER BY 1;
-- name: time_on_page
SELECT traffic_source, count(seconds), avg(seconds) FROM (
    SELECT traffic_source, extract(epoch FROM
        lead(viewed_at) OVER (PARTITION BY session_id ORDER BY viewed_at, view_id) - viewed_at) AS seconds
    FROM views) stays
GROUP BY traffic_source ORDER BY traffic_source;
-- name: next_pages
SELECT url, next_url, count(*) AS n FROM (
    SELECT url, lead(url) OVER (PARTITION BY session_id ORDER BY viewed_at, view_id) AS next_url
    FROM views WHERE site_id <= 3) steps
WHERE next_url IS NOT NULL GROUP BY url, next_url ORDER BY n DESC, url, next_url LIMIT 20;
-- name: first_touch
SELECT first_source, last_status, count(*), sum(revenue) FROM (
    SELECT revenue, first_value(traffic_source) OVER visit AS first_source,
        last_value(http_status) OVER visit AS last_status
    FROM views WINDOW visit AS (PARTITION BY session_id ORDER BY viewed_at, view_id
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) touched
WHERE revenue IS NOT NULL GROUP BY first_source, last_status ORDER BY first_source, last_status;
-- name: funnel
WITH steps AS (
    SELECT session_id, min(viewed_at) FILTER (WHERE traffic_source <> 4) AS landed,
        min(viewed_at) FILTER (WHERE url LIKE '%/shop/%') AS shopped,
        max(viewed_at) FILTER (WHERE revenue > 0) AS paid
    FROM views GROUP BY session_id)
SELECT 'landed' AS step, count(*) FROM steps WHERE landed IS NOT NULL
UNION ALL SELECT 'shopped', count(*) FROM steps WHERE shopped >= landed
UNION ALL SELECT 'paid', count(*) FROM steps WHERE shopped >= landed AND paid >= shopped;
-- name: retention
WITH active AS (SELECT DISTINCT user_id, viewed_on FROM views),
cohorts AS (SELECT user_id, min(viewed_on) AS first_day FROM active GROUP BY user_id)
SELECT first_day, viewed_on - first_day AS days_later, count(*)
FROM active JOIN cohorts USING (user_id) GROUP BY 1, 2 ORDER BY 1, 2;
-- name: streaks
SELECT days, count(*) FROM (
    SELECT count(*) AS days FROM (
        SELECT user_id,
            viewed_on - (row_number() OVER (PARTITION BY user_id ORDER BY viewed_on))::int AS streak
        FROM (SELECT DISTINCT user_id, viewed_on FROM views) active) numbered
    GROUP BY user_id, streak) streaks
GROUP BY days ORDER BY days;

-- name: running_revenue
SELECT site_id, min(viewed_at) AS reached FROM (
    SELECT site_id, viewed_at, sum(revenue) OVER (PARTITION BY site_id ORDER BY viewed_at) AS so_far
    FROM views WHERE revenue IS NOT NULL) running
WHERE so_far >= 10000 GROUP BY site_id ORDER BY reached, site_id LIMIT 20;
-- name: weekly_average
SELECT country, viewed_on, count(*), avg(count(*)) OVER (days ROWS 6 PRECEDING),
    count(*) - lag(count(*), 7) OVER days, count(*)::float8 / sum(count(*)) OVER (PARTITION BY viewed_on)
FROM views GROUP BY country, viewed_on WINDOW days AS (PARTITION BY country ORDER BY viewed_on)
ORDER BY country, viewed_on;
-- name: sliding_peak
SELECT viewed_on, count(*) FROM (
    SELECT viewed_on, load_ms,
        max(load_ms) OVER (PARTITION BY site_id ORDER BY viewed_at, view_id ROWS 200 PRECEDING) AS peak
    FROM views WHERE viewed_on < date '2024-03-04') recent
WHERE load_ms = peak GROUP BY viewed_on ORDER BY viewed_on;
-- name: bursts
SELECT client_ip, max(recent) AS most FROM (
    SELECT client_ip, count(*) OVER (PARTITION BY client_ip ORDER BY viewed_at
        RANGE interval '10 minutes' PRECEDING) AS recent
    FROM views) counted
GROUP BY client_ip ORDER BY most DESC, client_ip LIMIT 10;
-- name: slow_for_site
SELECT browser, count(*) FROM (
    SELECT browser, load_ms, avg(load_ms) OVER (PARTITION BY site_id) AS usual FROM views) compared
WHERE load_ms > 5 * usual GROUP BY browser ORDER BY browser;

-- name: slowest_per_site
SELECT site_id, place, url, load_ms FROM (
    SELECT site_id, url, load_ms,
        row_number() OVER (PARTITION BY site_id ORDER BY load_ms DESC, view_id) AS place
    FROM views) ranked
WHERE place <= 3 ORDER BY site_id, place LIMIT 300;
-- name: latest_per_user
SELECT traffic_source, count(*), avg(load_ms) FROM (
    SELECT DISTINCT ON (user_id) traffic_source, load_ms FROM views
    ORDER BY user_id, viewed_at DESC, view_id) latest
GROUP BY traffic_source ORDER BY traffic_source;
-- name: deduplicate
SELECT viewed_on, count(*), sum(response_bytes) FROM (
    SELECT viewed_on, response_bytes,
        row_number() OVER (PARTITION BY session_id, url_hash ORDER BY viewed_at, view_id) AS nth
    FROM views) copies
WHERE nth = 1 GROUP BY viewed_on ORDER BY viewed_on;
-- name: top_phrase_per_country
SELECT country, search_phrase, n FROM (
    SELECT country, search_phrase, count(*) AS n, rank() OVER (PARTITION BY country ORDER BY count(*) DESC) AS place
    FROM views WHERE search_phrase <> '' GROUP BY country, search_phrase) ranked
WHERE place = 1 ORDER BY country, search_phrase;
-- name: deep_page
SELECT view_id, viewed_at, url, title FROM views ORDER BY response_bytes DESC, view_id LIMIT 20 OFFSET 500000;

-- name: load_percentiles
SELECT country, percentile_cont(0.5) WITHIN GROUP (ORDER BY load_ms),
    percentile_cont(0.95) WITHIN GROUP (ORDER BY load_ms), percentile_disc(0.99) WITHIN GROUP (ORDER BY load_ms)
FROM views GROUP BY country ORDER BY country;
-- name: size_quartiles
SELECT unnest(percentile_cont(ARRAY[0.25, 0.5, 0.75]) WITHIN GROUP (ORDER BY response_bytes)) FROM views;
-- name: usual_platform
SELECT traffic_source, mode() WITHIN GROUP (ORDER BY browser), mode() WITHIN GROUP (ORDER BY site_id)
FROM views GROUP BY traffic_source ORDER BY traffic_source;
-- name: status_paths
SELECT path, count(*) AS n FROM (
    SELECT string_agg(http_status::text, '>' ORDER BY viewed_at, view_id) AS path
    FROM views GROUP BY session_id) paths
GROUP BY path ORDER BY n DESC, path LIMIT 20;
-- name: size_and_speed
SELECT browser, corr(load_ms, response_bytes), regr_slope(load_ms, response_bytes),
    covar_samp(scroll_depth, load_ms)
FROM views GROUP BY browser ORDER BY browser;
-- name: user_spread
SELECT count(spread), avg(spread), max(spread)
FROM (SELECT stddev_samp(load_ms) AS spread FROM views GROUP BY user_id) users;

-- name: platform_subtotals
SELECT country, os, browser, GROUPING(country, os, browser), count(*), sum(revenue), avg(load_ms)
FROM views GROUP BY ROLLUP (country, os, browser) ORDER BY country, os, browser;
-- name: audience_cube
SELECT is_mobile, traffic_source, count(DISTINCT user_id)
FROM views GROUP BY CUBE (is_mobile, traffic_source) ORDER BY is_mobile, traffic_source;

-- name: lapsed_users
SELECT count(*) FROM (
    SELECT user_id FROM views WHERE viewed_on < date '2024-03-16'
    EXCEPT SELECT user_id FROM views WHERE viewed_on >= date '2024-03-16') lapsed;
-- name: known_addresses
SELECT count(*) FROM (
    SELECT url FROM views WHERE viewed_on < date '2024-03-08'
    UNION SELECT referrer FROM views WHERE viewed_on < date '2024-03-08') addresses;
-- name: new_to_site
SELECT count(*) FROM views WHERE viewed_on = date '2024-03-20'
    AND (user_id, site_id) NOT IN (SELECT user_id, site_id FROM views WHERE viewed_on = date '2024-03-19');
-- name: buyers_or_campaigns
SELECT country, count(*) FROM views
WHERE campaign_id > 0 OR user_id IN (SELECT user_id FROM views WHERE revenue > 100)
GROUP BY country ORDER BY country;
-- name: calendar
SELECT starts, count(view_id), sum(revenue)
FROM generate_series(timestamp '2024-02-28', timestamp '2024-04-02', interval '1 day') AS days(starts)
    LEFT JOIN views ON viewed_at >= starts AND viewed_at < starts + interval '1 day'
GROUP BY starts ORDER BY starts;
