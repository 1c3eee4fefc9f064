-- The grammar of expressions. generator.sql explains the notation.

-- Equal values that print differently; SQL does not say which of them stands for a group.
CREATE FUNCTION canon(anyelement) RETURNS anyelement LANGUAGE sql PARALLEL SAFE AS 'SELECT $1';
CREATE FUNCTION canon(numeric) RETURNS numeric LANGUAGE sql PARALLEL SAFE RETURN trim_scale($1);
CREATE FUNCTION canon(float8) RETURNS float8 LANGUAGE sql PARALLEL SAFE RETURN $1 + 0;
CREATE FUNCTION canon(float4) RETURNS float8 LANGUAGE sql PARALLEL SAFE RETURN $1::float8 + 0;

-- These may raise errors.
INSERT INTO grammar VALUES
('int', $$@.small | @.small | @.whole | @.whole | @.big | @.id | 0 | 1 | 3 | (-1) | 7::int2 | 100
    5000000000 | NULL::int | (SELECT 2)$$,
 $$(<int> + <int>) | (<int> - <int>) | (<int> * <int>) | (<int> / <divisor>) | (<int> % <divisor>)
    (<int> / nullif(<int>, 0)) | (-<int>) | abs(<int>) | <int>::int2 | <int>::int4 | <int>::int8
    <num>::int8 | <float>::int4 | <bool>::int | length(<text>) | octet_length(<text>)
    length(@.padded) | octet_length(@.padded) | (<date> - <date>) | (<int> & 5) | strpos(<text>, 'b')
    <int>::text::int8 | width_bucket(<num>, 0, 9000, 12) | width_bucket(<float>, -5, 5, 20)
    CASE WHEN <bool> THEN <int> ELSE <int> END | CASE <int> WHEN 1 THEN <int> WHEN <int> THEN 2 END
    CASE WHEN @.small <> 0 THEN <int> / @.small END | coalesce(<int>, <int>) | nullif(<int>, <int>)
    greatest(<int>, <int>, <int>) | least(<int>, <int>)$$),
('divisor', '2 | 7 | (-3) | (-1) | 1000 | 3000000000', NULL),
('num', $$@.price | @.price | @.rate | @.rate | 0::numeric | 1.0 | 0.05 | 0.055 | (-12.50) | 1e20
    'NaN'::numeric | NULL::numeric$$,
 $$(<num> + <num>) | (<num> - <num>) | (<num> * <num>) | (<num> * (1 - <num>)) | (<num> / 7)
    (<num> / nullif(<num>, 0)) | (<int>::numeric / nullif(@.price, 0)) | (@.rate / nullif(<int>, 0))
    (-<num>) | abs(<num>) | round(<num>, 1) | round(<num>) | trunc(<num>, 2) | round(<num>, -1)
    floor(<num>) | ceil(<num>) | ceiling(<num> / 3) | floor(<int> / 100.0) | round(<num> / 7, 2)
    <num>::text::numeric | extract(epoch FROM <zoned> - <zoned>)
    <int>::numeric | <num>::numeric(9, 1) | <num>::numeric(30, 12) | (<num> + <int>)
    extract(<field> FROM <stamp>) | extract(<field> FROM <zoned>) | extract(<day_field> FROM <date>)
    CASE WHEN <bool> THEN <num> ELSE <num> END | CASE WHEN <bool> THEN <num> END
    coalesce(<num>, <num>) | nullif(<num>, <num>) | greatest(<num>, <num>) | least(<num>, <num>)$$),
('float', $$@.single | @.double | @.double | 0::float8 | 2.5::float4 | (-0.1)::float8
    'NaN'::float8 | 'Infinity'::float8$$,
 $$(<float> + <float>) | (<float> - <float>) | (<float> * <float>) | (<float> / nullif(<float>, 0))
    (-<float>) | abs(<float>) | <float>::float4 | <float>::float8 | <int>::float8 | <int>::float4
    <num>::float8 | floor(<float>) | date_part('<field>', <stamp>) | date_part('<field>', <zoned>)
    CASE WHEN <bool> THEN <float> ELSE <float> END | coalesce(<float>, <float>)
    greatest(<float>, <float>)$$),
('text', $$@.code | @.code | @.note | @.note | @.word | @.padded::text | 'ab'::text | ''::text
    'MAIL'::text | 'é'::text$$,
 $$substring(<text> FROM <position> FOR <position> + 2) | substr(<text>, <position>)
    substr(<text>, 1, @.small + 10) | lower(<text>) | (<text> || <text>) | <int>::text
    upper(<text>) | concat(<text>, <int>, <num>) | split_part(<text>, 'b', 2) | trim(<text>)
    replace(<text>, 'ab', 'é') | left(<text>, <position>) | right(<text>, <position>)
    to_char(<zoned>, 'YYYY-MM Dy') | to_char(<stamp>, 'DD HH24:MI') | substring(<text> FROM '<regex>')
    regexp_replace(<text>, '<regex>', '[\1]', 'g')
    regexp_replace(<text>, '^.b', 'x') | coalesce(<text>, <text>) | nullif(<text>, <text>)
    CASE WHEN <bool> THEN <text> ELSE <text> END | least(<text>, <text>)
    CASE WHEN <bool> THEN 'one' WHEN <bool> THEN 'two' END
    CASE <text> WHEN 'AIR' THEN 'fast' WHEN 'ab' THEN <text> ELSE 'slow' END$$),
('position', '(-2) | 0 | 1 | 2 | 5 | 40', NULL),
('pattern', $$ab% | %ab | %special% | %b%é% | a%b%c | % | ab | _b% | %a\_b% | %50\%% | %AB%ss%
    %http://x.org/%abc% | %ab_ | air | %É%$$, NULL),
('regex', 'b.$ | ^a | a(b*)c? | ://([^/]+) | [é ]+ | spec(.+)l | \m(\w)', NULL),
('date', $$@.day | @.day | date '2020-06-15' | date '2021-01-01' | date 'infinity'$$,
 $$(<date> + @.small) | (<date> - 30) | <stamp>::date | <zoned>::date | coalesce(<date>, <date>)
    greatest(<date>, <date>)$$),
('stamp', $$@.moment | @.moment | timestamp '2020-06-15' | timestamp '2020-09-30 12:00:00.5'$$,
 $$date_trunc('<unit>', <stamp>) | date_bin('<stride>', <stamp>, timestamp '2020-05-05 01:02:03')
    (<stamp> + <interval>) | (<stamp> - <interval>) | (<date> + <interval>) | <date>::timestamp
    <zoned>::timestamp | (<zoned> AT TIME ZONE '<zone>')$$),
('zoned', $$@.instant | @.instant | timestamptz '2020-06-15' | timestamptz '2020-10-04 01:00+00'$$,
 $$date_trunc('<unit>', <zoned>) | date_bin('<stride>', <zoned>, timestamptz '2001-01-01')
    (<zoned> + <interval>) | <date>::timestamptz | <stamp>::timestamptz
    date_trunc('<unit>', <zoned>, '<zone>') | (<stamp> AT TIME ZONE '<zone>')$$),
('zone', 'UTC | Europe/London | America/St_Johns | EST', NULL),
('interval', $$interval '1 day' | interval '90 min' | interval '1 month' | interval '-13 mon 2 days'$$,
 NULL),
('stride', '15 min | 7 days | 1 microsecond | 1.5 s', NULL),
('unit', 'milliseconds | second | minute | hour | day | week | month | quarter | year | decade', NULL),
('day_field', $$day | dow | isodow | doy | week | month | quarter | year | isoyear | decade | century
    millennium | epoch$$, NULL),
('field', '<day_field> | <day_field> | microseconds | milliseconds | second | minute | hour', NULL),
('op', '= | <> | < | <= | > | >=', NULL),
('not', 'NOT | /**/ | /**/', NULL),
('bool', $$@.flag | (@.small <op> 0) | (@.code <op> 'MAIL') | (@.price <op> 5000.005)
    (@.padded <op> 'ab ') | (@.whole BETWEEN -500 AND 500) | (@.rate BETWEEN 0.02 AND 0.0705)
    (@.day >= date '2020-03-01' AND @.day < timestamp '2021-03-01 00:00:01') | (@.note <> '')$$,
 $$(<int> <op> <int>) | (<num> <op> <num>) | (<float> <op> <float>) | (<int> <op> <num>)
    (<text> <op> <text>) | (<text> <op> <text> COLLATE "C") | (<date> <op> <date>)
    (<date> <op> <stamp>) | (<zoned> <op> <date>) | (<stamp> <op> <stamp>) | (<zoned> <op> <zoned>)
    (<bool> AND <bool>) | (<bool> OR <bool>) | (<bool> OR <bool> AND <bool>) | (NOT <bool>)
    (<bool> <op> <bool>) | (<bool> IS <not> TRUE) | (<bool> IS <not> FALSE) | (<bool> IS UNKNOWN)
    (<key> IS <not> NULL) | (<int> IS <not> DISTINCT FROM <int>) | (<num> IS DISTINCT FROM <num>)
    (<text> IS <not> DISTINCT FROM <text>) | (<float> <not> BETWEEN <float> AND <float>)
    (<int> <not> BETWEEN <int> AND <int>) | (<int> <not> IN (1, -3, 7, 100))
    (<int> <not> IN (0, 5000000000, NULL)) | (<int> = ANY (ARRAY(SELECT generate_series(0, 900, 3))))
    (<int> <> ALL ('{}'::int[])) | (<int> > ALL ('{1,5}'::int[])) | (<num> <not> IN (0.05, 1, 0.0555))
    (<float> IN (0, 'NaN', 2.5)) | (<text> <not> IN ('AIR', 'ab', '')) | (@.padded IN ('ab  ', 'b'))
    (<date> IN ('2020-06-15', '2020-02-29')) | (<text> <not> LIKE '<pattern>')
    (<text> <not> ILIKE '<pattern>') | (@.padded LIKE '<pattern>') | (<text> ~ '<regex>')
    (<text> !~* '<regex>') | starts_with(<text>, 'ab') | (<stamp> - <stamp> <op> <interval>)
    ((<int>, <text>) <op> (<int>, <text>)) | ((@.day, @.id) <op> (date '2020-06-15', 900))
    (<text> LIKE ANY (ARRAY['<pattern>', '<pattern>'])) | coalesce(<bool>, <bool>)$$),
('key', '<int> | <int> | <num> | <float> | <text> | <text> | <date> | <stamp> | <zoned> | <bool>',
 NULL),
('rows', $$true | @.zone = 0 | @.zone < 2 | @.zone < 3 | @.zone < 3 | @.id % 3 = 1 AND @.zone < 3
    @.zone = 3 AND @.id % 50 = <position> | @.id = 4200 + <position>$$, NULL),
('filter', '<rows> | <rows> AND <bool> | <bool> AND <rows> AND <bool>', NULL),
('aggregate', $$count(*) | count(<key>) | count(DISTINCT <key>) | sum(<int>)::text | avg(<int>)::text
    sum(<num>)::text | avg(<num>)::text | min(<int>) | max(<num>) | min(<float>) | max(<text>)
    min(<date>) | max(<zoned>) | sum(@.small / 4::float8) | bool_and(<bool>) | bool_or(<bool>)
    stddev(@.whole)::text | var_pop(@.price)::text | sum(DISTINCT <int>) | bit_or(<int>)
    count(*) FILTER (WHERE <bool>) | sum(<num>) FILTER (WHERE <bool>)$$, NULL);

-- These raise no error for any row, so the plan is free to evaluate them where it likes.
INSERT INTO grammar VALUES
('number', '@.small | @.small | @.whole | @.id | @.zone | @.big | 3::int2',
 $$(<number> % 7) | (<number> / 3) | (@.small + 1) | nullif(<number>, 0) | coalesce(<number>, <number>)
    CASE WHEN <test> THEN <number> END | least(<number>, <number>) | length(@.note)$$),
('test', $$@.flag | (@.small <op> 0) | (@.code <op> 'MAIL') | (@.price <op> 5000.005) | (@.zone <op> 1)
    (@.whole BETWEEN -500 AND 500) | (@.day >= date '2020-03-01') | (@.id % 3 <op> 1)$$,
 $$(<number> <op> <number>) | (@1.whole <op> @2.whole) | (@1.price <op> @2.price) | (@1.word <op> @2.word)
    (<test> AND <test>) | (<test> OR <test>) | (<test> OR <test>) | (NOT <test>) | (<test> IS <not> TRUE)
    (<number> IS <not> NULL) | (<number> <not> IN (1, -3, 7)) | (@.note <not> LIKE '<pattern>')
    (@1.small IS <not> DISTINCT FROM @2.small)$$),
('total', $$count(*) | count(@.small) | min(@.whole) | max(@.small) | sum(@.small) | avg(@.whole)
    count(DISTINCT @.code) | max(@.id) FILTER (WHERE @.flag)$$, NULL),
-- Equalities between two tables. All but those on id meet NULL keys.
('match', $$@1.small = @2.small AND @1.code = @2.code | @1.whole = @2.whole | @1.id = @2.whole
    @1.day = @2.day | @1.big = @2.id | @1.rate = @2.rate AND @1.flag = @2.flag | @1.single = @2.single
    @1.id = @2.id | @1.padded = @2.padded AND @1.small = @2.whole | @1.whole = @2.small
    @1.word = @2.word AND @1.small = @2.small | nullif(@1.id % 500, 0) = @2.whole / 2
    @1.small = @2.small AND @1.id % 9 = @2.id % 9$$, NULL),
('on', '<match> | <match> AND <test>', NULL),
('link', '<on> | <on> | @1.small = @2.small | @1.small = @2.small AND <test: @2> | @1.code = @2.code', NULL);

-- Subqueries, which raise no error either. They test a row of @1, and may be correlated with @2.
INSERT INTO grammar VALUES
('inner', 'labels# | labels# | few# | labels_heap | slices#', NULL),
('within', '<test: @2> | <test: @2> | @2.id < @1.id | @2.whole <op> @1.whole | <link>', NULL),
('member', $$@1.small <not> IN (SELECT @new.small FROM <inner> @new WHERE <within: @2 @new>)
    @1.small <not> IN (SELECT @new.small FROM few# @new WHERE @new.id <op> @2.id)
    @1.small <not> IN (SELECT @new.big FROM <inner> @new WHERE @new.zone <op> 1)
    @1.whole <not> IN (SELECT @new.whole FROM <inner> @new WHERE <within: @2 @new>)
    @1.price <not> IN (SELECT round(@new.price, @new.id % 4) FROM <inner> @new WHERE @new.zone <op> 2)
    @1.double <not> IN (SELECT @new.single FROM <inner> @new WHERE @new.zone <op> 1)
    @1.note <not> IN (SELECT @new.note FROM <inner> @new WHERE <within: @2 @new>)
    @1.padded <not> IN (SELECT @new.padded FROM <inner> @new WHERE @new.id < 60)
    (@1.small, @1.code) <not> IN (SELECT @new.small, @new.code FROM <inner> @new WHERE <within: @2 @new>)
    @1.small <op> ALL (SELECT @new.small FROM few# @new WHERE <within: @2 @new>)$$, NULL),
('negated', 'NOT | NOT | /**/', NULL),
('hashable_exists', $$<negated> EXISTS (SELECT FROM <inner> @new WHERE @new.small = @1.small AND <test: @new>)
    <negated> EXISTS (SELECT FROM <inner> @new WHERE @new.whole = @1.whole)
    <negated> EXISTS (SELECT FROM <inner> @new WHERE @new.id = @1.whole AND <test: @new>)
    <negated> EXISTS (SELECT FROM <inner> @new WHERE @new.word = @1.word)$$, NULL),
('exists', $$<not> EXISTS (SELECT FROM <inner> @new WHERE <link: @1 @new>)
    <hashable_exists> | <hashable_exists>
    <not> EXISTS (SELECT FROM <inner> @new WHERE @new.small = @1.small AND <within: @2 @new>)
    <not> EXISTS (SELECT FROM <inner> @new WHERE <within: @2 @new>)$$, NULL),
('scalar', $$(SELECT <total: @new> FROM <inner> @new WHERE <link: @2 @new>)
    (SELECT <total: @new> FROM <inner> @new WHERE <within: @2 @new>)
    (SELECT @new.whole FROM <inner> @new WHERE <link: @2 @new> ORDER BY @new.id LIMIT 1)
    (SELECT @new.small FROM indexed# @new WHERE @new.id = @2.whole)$$, NULL),
('asks', '(<member>) | (<exists>) | (<exists>) | (@1.small <op> <scalar>)', NULL),
('sub_test', $$<asks> | <asks> | (<test: @1> OR <asks>) | (<asks> OR <test: @1>) | (<asks> IS <not> TRUE)
    (<asks> IS NULL) | (<asks> AND <test: @1>) | CASE WHEN <test: @1> THEN <asks> ELSE <asks> END$$, NULL),
('sub_number', $$<scalar> | coalesce(<scalar>, @1.small) | <asks>::int
    CASE WHEN <asks> THEN @1.id ELSE 0 END | CASE WHEN <test: @1> THEN <scalar> END$$, NULL),
('sub_key', $$CASE WHEN <asks> THEN @1.id ELSE 0 END | CASE WHEN <member> THEN @1.id END
    CASE WHEN <member> THEN @1.whole ELSE @1.id END | (@1.id + <asks>::int * 23) | <scalar>$$, NULL);

-- Volatile calls. Each place passes other values, so that the trace tells the places apart.
INSERT INTO grammar VALUES
('call', $$traced('@new', @.id) | traced('@new', <number>) | traced('@new', @.id) % 5
    CASE WHEN <test> THEN traced('@new', @.id) END | coalesce(@.small, traced('@new', @.id))$$,
 '(<call> % 9 + <call> % 9) | traced(''@new'', <call>)'),
('call_test', $$<call> % 3 <op> 1 | (<test> OR <call> > 900) | costly('@new', @.id) % 4 > 0$$, NULL),
('call_total', $$sum(<call>) | max(<call>) | count(<call>) | count(*) FILTER (WHERE <call_test>)
    sum(<call>) FILTER (WHERE <test>) | cardinality(array_agg(<call>)) | count(*)$$, NULL);
