upper(s)
ucase(i)
lower('ÀΣ ΑΣ')
lcase(s)
initcap('hELLO wORLD-x éa')
initcap(s)
reverse(s)
length(s)
len(m)
char_length(bin)
character_length('😀')
octet_length(s)
bit_length(s)
! upper(arr)
upper(NULL)
upper(dt)
s || n
s || i || b || dt
concat(s, NULL)
concat()
concat(bin, bin)
concat(bin, 'x')
concat(d, m)
concat_ws('-', s, NULL, i)
concat_ws(NULL, s)
concat_ws(s)
concat_ws(',', array('a', NULL, n), 'z')
concat_ws(',', arr)
substring(s, 2)
substring(s, 0, 3)
substr(s, -3, 2)
substr(s, -20, 12)
substr(s, 3, -1)
substr(s, z, i)
substring(s FROM 2 FOR 3)
substring(s FROM 4)
substr(bin, 1, 0)
substr(bin, -9)
substr(12345, '2', 2.9)
! substr(s, 1, l)
left(s, 4)
left(s, z)
right(s, 4)
right(s, z)
overlay(s PLACING '_' FROM 3)
overlay(s PLACING 'xy' FROM 2 FOR 0)
overlay(s, 'xy', 0, 4)
trim(s)
trim(' \ta ')
ltrim(s)
rtrim(s)
btrim(s)
btrim(s, ' Hd')
trim(BOTH 'Hd' FROM s)
trim(LEADING 'H ' FROM s)
trim(TRAILING 'd ' FROM s)
trim('H' FROM s)
trim(LEADING FROM s)
trim('H', s)
ltrim('H', s)
lpad(s, 13, 'äb')
lpad(n, 2, '0')
lpad(z, 3, 0)
lpad(s, -1)
rpad(s, 12)
rpad(s, 12, '')
repeat(n, z)
space(z)
replace(s, 'l')
replace(s, 'l', 'LL')
replace(s, '', 'x')
replace(s, 'l', NULL)
translate(s, 'lolä', '01')
instr(s, 'd')
instr(s, '')
locate('l', s)
locate('l', s, 5)
locate('l', s, z)
locate('', s, 20)
position('d' IN s)
position('o', s, 6)
find_in_set(n, 'x,42')
find_in_set('a,b', 'a,b')
contains(s, 'ä')
startswith(s, 'He')
startswith(s, '%')
startswith(s, n)
endswith(s, '')
split_part(s, ' ', 2)
split_part(s, ' ', -1)
split_part(s, '', 1)
split_part(s, ' ', 9)
! split_part(s, ' ', z)
substring_index(s, 'l', 2)
substring_index(s, 'l', -1)
substring_index('aaaa', 'aa', 2)
substring_index(s, ' ', z)
ascii(s)
ascii('ä')
char(65)
chr(i)
chr(228)
levenshtein(s, 'Hallo')
length(uuid())

-- LIKE
s LIKE 'H%'
s LIKE '%p_d%'
s NOT LIKE ''
s LIKE '%'
s ILIKE '%WORLD'
s LIKE n
i LIKE '7%'
'a%' LIKE 'a\%'
'a_' LIKE 'a\\_'
'ab' LIKE 'a\_'
'a\\b' LIKE 'a\\\\b'
'a\\b' LIKE '%\\\\%'
'a\\' LIKE '%\\\\'
'a%' LIKE 'a!%' ESCAPE '!'
'a\\b' LIKE 'a\\b' ESCAPE '!'
'a\nb' LIKE 'a_b'
'a.c' LIKE 'a.%'
! s LIKE 'a\\b'
! s LIKE 'a\\'
s LIKE NULL
s LIKE ANY ('H%', '% ')
s NOT LIKE ALL ('H%', NULL)
s ILIKE ALL ('h%', '%D')
like(s, 'H%')
ilike(s, 'h%')

-- Regular expressions
s RLIKE 'l+o'
s NOT RLIKE '^H'
s REGEXP '(?i)WORLD$'
rlike(s, n)
regexp(n, '^\\d+$')
regexp_like('ä', '\\w')
'٣' RLIKE '\\d'
'a\n' RLIKE 'a$'
'a\nb' RLIKE 'a$'
'a\nb' RLIKE '(?m)a$'
'a\rb' RLIKE 'a.b'
'a\nb' RLIKE '(?s)a.b'
'Ä' RLIKE '(?iu)ä'
'a.b' RLIKE '\\Qa.\\E'
'<a>' RLIKE '\\<a\\>'
'ä' RLIKE '\\p{Alpha}'
'ä' RLIKE '\\p{L}'
'-' RLIKE '[\\w-]'
'-' RLIKE '[\\w-.]'
'b' RLIKE '[a-c&&[^b]]'
':' RLIKE '[[:alpha:]]'
! s RLIKE '('
regexp_replace(s, 'l+', 'L')
regexp_replace(s, '(\\w)(\\w)', '$2$1')
regexp_replace(s, '(o)', '$10\\$')
regexp_replace('abc', 'b*', '-')
regexp_replace(s, '', '-')
regexp_replace(s, '^\\s+|\\s+$', '')
! regexp_replace(s, 'o', '$')
! regexp_replace(s, 'o', '$1')
regexp_replace(n, '[^0-9]', '')
regexp_extract(s, '(\\w+) (\\w+)', 2)
regexp_extract(s, '(x)?H')
regexp_extract(s, 'l+', 0)
! regexp_extract(s, 'l+')
regexp_extract_all(s, '(l+)')
regexp_count(s, 'l')
regexp_substr(s, 'W.')
split(s, ' ')
split(s, '[lo]', 3)
split('a,b,,', ',')
split(s, '')
split('abc', '', 2)
split('a.b', '.')
split('a|b', '\\|')
split('ab', 'x*')
split(s, ' ')[0]

-- Hashes and encodings
md5(s)
md5(bin)
! md5(i)
sha(s)
sha1(bin)
sha2(s, 256)
sha2(s, 0)
sha2(s, 512)
sha2(s, 224)
sha2(s, 384)
sha2(s, 1)
crc32(s)
hash(s)
hash(y, h, i, l)
hash(f, d, b)
hash(m, CAST(m AS DECIMAL(30,5)))
hash(dt, ts, ntz, bin)
hash(arr, st, NULL)
xxhash64(s)
xxhash64(y, h, i, l, f, d, b)
xxhash64(m, CAST(m AS DECIMAL(30,5)), dt, ts, bin, arr, st)
! hash(mp)
hex(s)
hex(i)
hex(bin)
hex(m)
hex(unhex('abc'))
unhex('x')
bin(i)
base64(s)
base64(repeat('x', 100))
unbase64('QUI=')
unbase64('QU\nI')
! unbase64('Q')
encode(s, 'utf-8')
decode(bin, 'UTF-8')
! decode(X'FF', 'UTF-8')
