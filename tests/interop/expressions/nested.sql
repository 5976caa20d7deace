array()
array(NULL)
array(i, m)
array(1, '2')
! array(1, true)
array(arr, NULL)
array(s, n)
map()
map(id, s)
map('a', i, 'b', 1.5)
! map(i, 1)
! map(1, 1, 1, 2)
! map(1)
map_from_arrays(array(1, 2), array(s, n))
! map_from_arrays(array(1), arr)
struct(i, t.z, st.x, 1, i + 0L AS big)
named_struct('A', i, 'b', st)
! named_struct(s, 1)
(i, 'x')
struct()
st.x
st.Y
st['x']
named_struct('p', st).p.y
if(id = 1, NULL, st).x
array(st, st).x
array(st)[0].y
! i.x
! arr[0]
if(id = 2, 0, arr[1])
! array(1, 2)[-1]
array(1, 2)[1L]
! array(1, 2)['1']
get(arr, z)
get(arr, 1)
element_at(array(1, 2), -1)
! element_at(arr, 1)
! element_at(array(1), 0)
try_element_at(arr, -3)
try_element_at(arr, 4)
mp['a']
mp['nope']
mp.b
mp[NULL]
element_at(mp, 'b')
try_element_at(mp, s)
map(1, 'x')[1L]
map(1, 'x')[1.5]
! map(1, 'x')[l]
! element_at(map(1, 'x'), 1.5)
map(1L, 'x')[id]
map(0D, 'x')[d]
size(arr)
size(mp)
! size(s)
cardinality(mp)
array_size(arr)
map_keys(mp)
map_values(mp)
map_contains_key(mp, 'a')
array_contains(arr, 1)
array_contains(arr, 5.0)
array_contains(arr, i)
! array_contains(arr, '1')
array_contains(array(d), 0D)
array_position(arr, 5)
array_remove(arr, 5)
array_append(arr, z)
array_compact(arr)
array_distinct(arr)
array_distinct(array(NULL, s, NULL, s))
array_sort(arr)
sort_array(arr)
sort_array(arr, false)
sort_array(array(d, 1, f))
reverse(arr)
slice(arr, 2, 5)
slice(arr, -2, 1)
slice(arr, -9, 2)
! slice(arr, 0, 1)
! slice(arr, 1, -1)
array_union(arr, array(1, 9))
array_intersect(arr, array(5, NULL, 2))
array_except(arr, array(1))
array_min(arr)
array_max(array(d, 1))
array_join(array(s, NULL, n), '|')
array_join(array(s, NULL), '|', '?')
concat(arr, array(1.5), arr)
arr || array(z)
flatten(array(arr, array(id)))
sequence(1, id)
sequence(id, 0, -2)
sequence(3L, z)
! sequence(1, 2, -1)
sequence(1Y, 1Y, 0Y)

-- Lambdas
transform(arr, x -> x + z)
transform(arr, x -> 1)
transform(array(st), S -> s.y || n)
transform(array(arr, array(id)), x -> transform(x, y -> y + size(x)))
transform(if(id = 3, NULL, array(n)), x -> CAST(x AS INT))
transform(arr, x -> CASE WHEN x > 1 THEN s END)
filter(arr, x -> x > 1)
filter(arr, x -> x <> 1 AND 6 / (x - 1) > 2)
! filter(arr, x -> x)
exists(arr, x -> x < 3)
forall(arr, x -> x > 0)
! transform(s, x -> x)

-- Rows from elements
SELECT id, explode(arr) FROM t
SELECT explode_outer(mp) AS (k, v), id FROM t
SELECT * FROM explode(array(1, NULL))
SELECT id, e.x, key, value FROM t LATERAL VIEW explode(arr) e AS x LATERAL VIEW OUTER explode(mp) p WHERE x > 1
SELECT word, count(*) FROM t LATERAL VIEW explode(split(s, ' ')) words AS word GROUP BY word
SELECT id FROM t WHERE exists(arr, x -> x = id) AND id > 0
! SELECT explode(s) FROM t
