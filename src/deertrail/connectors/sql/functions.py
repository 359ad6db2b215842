"""The functions that any query may call: they compute on their arguments, and reach no table, file, lock or setting."""

_EVERYWHERE = """
    abs acos asin atan atan2 avg cast ceil ceiling char coalesce concat concat_ws cos count cume_dist date degrees
    dense_rank exp first_value floor format json_array json_object lag last_value lead length ln log log10 lower ltrim
    max min mod nth_value ntile nullif octet_length percent_rank percentile_cont percentile_disc pi pow power radians
    rank replace round row_number rtrim sign sin sqrt substr substring sum tan time trim upper
"""
_ON_SERVERS = """
    ascii bit_and bit_length bit_or bit_xor char_length character_length chr cot current_date current_time
    current_timestamp extract greatest grouping json_arrayagg json_exists json_objectagg json_query json_table
    json_value least left localtime localtimestamp lpad md5 now position regexp_instr regexp_like regexp_replace
    regexp_substr repeat reverse right rpad stddev stddev_pop stddev_samp timestamp to_char var_pop var_samp variance
    any_value version point polygon
"""
_POSTGRES_JSON = """
    agg array_elements array_elements_text array_length build_array build_object each each_text extract_path
    extract_path_text object object_agg object_keys populate_record populate_recordset strip_nulls to_record
    to_recordset typeof
"""
_POSTGRES = """
    acosd acosh age array_agg array_append array_cat array_dims array_length array_lower array_ndims array_position
    array_positions array_prepend array_remove array_replace array_reverse array_sort array_to_json array_to_string
    array_upper asind asinh atan2d atand atanh bit_count bool bool_and bool_or broadcast btrim cardinality cbrt
    clock_timestamp convert_from convert_to corr cosd cosh covar_pop covar_samp date_add date_bin date_part
    date_subtract date_trunc daterange decode div encode enum_first enum_last enum_range every factorial family float4
    float8 gcd gen_random_uuid generate_series generate_subscripts get_bit get_byte host initcap int2 int4 int4range
    int8 int8range isempty isfinite json jsonb_exists jsonb_exists_all jsonb_exists_any jsonb_insert jsonb_path_exists
    jsonb_path_match jsonb_path_query jsonb_path_query_array jsonb_path_query_first jsonb_pretty jsonb_set
    justify_days justify_hours justify_interval lcm levenshtein lower_inc lower_inf make_date make_interval make_time
    make_timestamp make_timestamptz masklen min_scale mode name netmask network normalize num_nonnulls num_nulls
    numrange overlay pg_size_pretty pg_typeof phraseto_tsquery plainto_tsquery quote_ident quote_literal
    quote_nullable random range_agg range_merge regexp_count regexp_match regexp_matches regexp_split_to_array
    regexp_split_to_table regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy
    row_to_json scale setweight sha224 sha256 sha384 sha512 similarity sind sinh split_part starts_with
    statement_timestamp string_agg string_to_array string_to_table strpos tand tanh text timezone to_date to_hex
    to_json to_jsonb to_number to_timestamp to_tsquery to_tsvector transaction_timestamp translate trim_array
    trim_scale trunc ts_headline ts_rank ts_rank_cd tsrange tstzrange unaccent unnest upper_inc upper_inf
    websearch_to_tsquery width_bucket word_similarity
"""
_MYSQL = """
    add_months adddate addtime bin bin_to_uuid bit_count charset collation conv convert convert_tz crc32 curdate
    curtime date_add date_format date_sub datediff day dayname dayofmonth dayofweek dayofyear elt field find_in_set
    from_base64 from_days from_unixtime get_format group_concat hex hour if ifnull inet6_aton inet6_ntoa inet_aton
    inet_ntoa insert instr interval is_ipv4 is_ipv6 isnull json_array_append json_array_insert json_compact
    json_contains json_contains_path json_depth json_extract json_insert json_keys json_length json_merge_patch
    json_merge_preserve json_overlaps json_pretty json_quote json_remove json_replace json_search json_set json_type
    json_unquote json_valid last_day lcase locate log2 make_set makedate maketime median microsecond mid minute month
    monthname natural_sort_key nvl nvl2 oct ord period_add period_diff quarter quote rand sec_to_time second sha sha1
    sha2 soundex space st_astext st_distance st_distance_sphere st_x st_y std str_to_date strcmp subdate
    substring_index subtime sysdate time_format time_to_sec timediff timestampadd timestampdiff to_base64 to_days
    to_seconds truncate ucase unhex unix_timestamp utc_date utc_time utc_timestamp uuid uuid_to_bin week weekday
    weekofyear year yearweek
"""
_SQLITE = """
    acosh asinh atanh bm25 cosh datetime glob group_concat hex highlight if ifnull iif instr json json_array_length
    json_each json_extract json_group_array json_group_object json_insert json_patch json_pretty json_quote
    json_remove json_replace json_set json_tree json_type json_valid jsonb jsonb_extract julianday log2 median
    percentile printf quote random sinh snippet soundex sqlite_version strftime string_agg tanh timediff total trunc
    typeof unhex unicode unixepoch
"""


def _words(*texts: str) -> frozenset[str]:
    return frozenset(" ".join(texts).split())


FUNCTIONS = {
    "postgres": _words(_EVERYWHERE, _ON_SERVERS, _POSTGRES)
    | {f"{prefix}_{name}" for prefix in ("json", "jsonb") for name in _words(_POSTGRES_JSON)},
    "mysql": _words(_EVERYWHERE, _ON_SERVERS, _MYSQL),
    "sqlite": _words(_EVERYWHERE, _SQLITE),
}

SYNTAX = _words("""
    against all and any array as between binary both by case columns cube distinct div else escape except exists
    filter for from group groups having ilike in intersect is join lateral leading like limit match materialized not
    of offset on or over overlaps partition range regexp repeatable rlike rollup row rows select sets some
    straight_join symmetric then to trailing union using values variadic when where xor zone
    bigint bit character datetime dec decimal double float int integer interval nchar numeric nvarchar timestamptz
    timetz varbit varchar varying
""")
"""Keywords and types that a bracket may follow without making a call."""

SYNTAX_AFTER = {
    **dict.fromkeys(("system", "bernoulli"), ("tablesample",)),
    **dict.fromkeys(("first", "next"), ("fetch",)),
    **dict.fromkeys(("index", "key"), ("use", "force", "ignore")),
}
"""Words that are keywords only after these others, and that a database may well have a function called."""
