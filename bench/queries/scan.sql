-- Filters and ungrouped aggregates on lineitem. None can be answered from metadata alone.

-- name: late_arrivals
SELECT count(*), avg(l_quantity) FROM lineitem
WHERE l_commitdate < l_receiptdate AND l_shipdate >= DATE '1995-01-01';

-- name: by_air
SELECT count(*), sum(l_extendedprice), max(l_discount) FROM lineitem
WHERE l_shipmode IN ('AIR', 'REG AIR') AND l_shipinstruct = 'DELIVER IN PERSON';

-- name: one_supplier
SELECT count(*), sum(l_quantity), min(l_shipdate), max(l_shipdate) FROM lineitem
WHERE l_suppkey = 77;

-- name: returned_value
SELECT sum(l_extendedprice * (1 - l_discount)), avg(l_tax) FROM lineitem
WHERE l_returnflag = 'R' AND l_quantity > 10;

-- name: comment_search
SELECT count(*), sum(l_extendedprice) FROM lineitem
WHERE l_comment LIKE '%express%' AND l_linenumber <= 4;
