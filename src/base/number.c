#include "base/number.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

/* No point halfway between two doubles has more digits, so later ones matter only in being zero or not. */
enum { TIR_DECIMAL_DIGITS = 768 };

/* digits * 10^exponent, without leading zeros. */
typedef struct tir_decimal {
    int count;
    int64_t exponent;
    char digits[TIR_DECIMAL_DIGITS + 16]; /* with room to append the exponent */
} tir_decimal;

static const char *tir_decimal_read_digits(const char *at, const char *end, tir_decimal *d) {
    int count = d->count;
    for (; at < end && tir_is_digit(*at); at++) {
        if (count <= TIR_DECIMAL_DIGITS) {
            d->digits[count] = *at;
            count += count > 0 || *at != '0';
        } else {
            d->exponent++;
            if (*at != '0') d->digits[TIR_DECIMAL_DIGITS] = '1';
        }
    }
    d->count = count;
    return at;
}

static const char *tir_decimal_read_exponent(const char *start, const char *end, tir_decimal *d) {
    if (end - start < 2 || (*start | 32) != 'e') return start;
    const char *at = start + 1 + (start[1] == '-' || start[1] == '+');
    if (at == end || !tir_is_digit(*at)) return start;
    int64_t exponent = 0;
    for (; at < end && tir_is_digit(*at); at++) exponent = tir_min64(exponent * 10 + (*at - '0'), INT64_C(1) << 56);
    d->exponent += start[1] == '-' ? -exponent : exponent;
    return at;
}

static double tir_decimal_to_double(tir_decimal *d) {
    for (; d->count > 0 && d->digits[d->count - 1] == '0'; d->count--) d->exponent++;
    if (d->count == 0) return 0;
#if FLT_EVAL_METHOD != 2
    /* With both factors exact, one operation rounds correctly, unless the machine computes in a wider type. */
    if (d->count <= 15 && d->exponent >= -22 && d->exponent <= 22) {
        static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                        1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
        int64_t whole = 0;
        for (int i = 0; i < d->count; i++) whole = whole * 10 + (d->digits[i] - '0');
        return d->exponent < 0 ? (double)whole / powers[-d->exponent] : (double)whole * powers[d->exponent];
    }
#endif
    /* Without a decimal point, the locale has no say. */
    char *at = d->digits + d->count;
    int exponent = abs((int)tir_clamp64(d->exponent, -9999, 9999));
    *at++ = 'e';
    *at++ = d->exponent < 0 ? '-' : '+';
    for (int unit = 1000; unit > 0; unit /= 10) *at++ = (char)('0' + exponent / unit % 10);
    *at = 0;
    return strtod(d->digits, NULL);
}

/* The sign of d - x, where x has at most 26 significant bits and is not far outside the range of f32. */
static int tir_decimal_compare(const tir_decimal *d, double x) {
    char digits[192]; /* of x, exactly, the lowest first */
    int count = 0, power;
    uint32_t mantissa = (uint32_t)ldexp(frexp(x, &power), 26);
    power -= 26;
    for (; mantissa; mantissa /= 10) digits[count++] = (char)(mantissa % 10);
    for (int step = abs(power); step > 0; step--) { /* 2^-k = 5^k * 10^-k */
        int carry = 0;
        for (int i = 0; i < count; i++, carry /= 10) {
            carry += digits[i] * (power < 0 ? 5 : 2);
            digits[i] = (char)(carry % 10);
        }
        if (carry) digits[count++] = (char)carry;
    }
    int64_t longer = d->count + d->exponent - (count + tir_min64(power, 0));
    if (longer) return longer < 0 ? -1 : 1;
    for (int i = 0; i < count || i < d->count; i++) {
        int difference = (i < d->count ? d->digits[i] - '0' : 0) - (i < count ? digits[count - 1 - i] : 0);
        if (difference) return difference;
    }
    return 0;
}

/* Rounding to a double and then to a narrower type goes wrong only when the double falls exactly halfway between two
 * values of that type. Then this moves it towards the decimal. */
static double tir_decimal_break_tie(const tir_decimal *d, double x, tir_dtype dtype) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    if (dtype == TIR_F64 || (bits & 0x7FFFFFF) != 0 || x < 1e-46 || x > 1e39) return x;
    double below = x - x * DBL_EPSILON, above = x + x * DBL_EPSILON;
    if (tir_encode_float(dtype, below) == tir_encode_float(dtype, above)) return x;
    int side = tir_decimal_compare(d, x);
    return side < 0 ? below : side > 0 ? above : x;
}

size_t tir_text_to_float(const char *text, size_t size, tir_dtype dtype, uint64_t *bits) {
    bool negative = size > 0 && *text == '-';
    const char *at = text + negative, *end = text + size;
    if (at == end || !tir_is_digit(*at)) return 0;
    tir_decimal d;
    d.count = 0;
    d.exponent = 0;
    at = tir_decimal_read_digits(at, end, &d);
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = tir_decimal_read_digits(fraction, end, &d);
        d.exponent -= at - fraction;
    }
    at = tir_decimal_read_exponent(at, end, &d);
    double x = tir_decimal_break_tie(&d, tir_decimal_to_double(&d), dtype);
    *bits = tir_encode_float(dtype, negative ? -x : x);
    return (size_t)(at - text);
}

/* Writes x rounded to `precision` digits: 0.001, 12.5, 300.0 or 1.0e+20. */
static int tir_spell_float(char *text, double x, int precision) {
    char printed[64], digits[24], *at = text;
    const char *c = printed;
    int count = 0;
    snprintf(printed, sizeof printed, "%.*e", precision - 1, fabs(x));
    for (; *c != 'e'; c++) /* skips the locale's decimal point, whatever it is */
        if (tir_is_digit(*c)) digits[count++] = *c;
    while (count > 1 && digits[count - 1] == '0') count--;
    int exponent = atoi(c + 1);
    bool scientific = exponent < -4 || exponent > 15;
    int point = scientific ? 1 : exponent + 1;
    if (signbit(x)) *at++ = '-';
    for (int i = point > 0 ? 0 : point - 1; i < count || i <= point; i++) {
        if (i == point) *at++ = '.';
        *at++ = i >= 0 && i < count ? digits[i] : '0';
    }
    *at = 0;
    return (int)(at - text) + (scientific ? snprintf(at, 8, "e%+03d", exponent % 1000) : 0);
}

/* MLIR reads every float as a double first, so the text has to survive that way too. */
static bool tir_reads_back(const char *text, int length, tir_dtype dtype, uint64_t bits) {
    uint64_t direct = 0, wide = 0;
    tir_text_to_float(text, (size_t)length, dtype, &direct);
    if (direct != bits || dtype == TIR_F64) return direct == bits;
    tir_text_to_float(text, (size_t)length, TIR_F64, &wide);
    return tir_encode_float(dtype, tir_decode_float(TIR_F64, wide)) == bits;
}

int tir_float_to_text(char text[TIR_FLOAT_TEXT_SIZE], tir_dtype dtype, uint64_t bits) {
    double x = tir_decode_float(dtype, bits);
    assert(isfinite(x));
    if (tir_width(dtype) == 1) {
        dtype = TIR_F32;
        bits = tir_encode_float(dtype, x);
    }
    /* A normal float keeps any decimal this short, so a shorter answer shows as trailing zeros. */
    int precision = 1;
    if (dtype == TIR_F64 && fabs(x) >= DBL_MIN) precision = DBL_DIG;
    if (dtype == TIR_F32 && fabs(x) >= FLT_MIN) precision = FLT_DIG;
    for (;; precision++) {
        int length = tir_spell_float(text, x, precision);
        if (precision == 17 || tir_reads_back(text, length, dtype, bits)) return length;
    }
}

const char *tir_show_real(char text[TIR_FLOAT_TEXT_SIZE], int digits, double x) {
    snprintf(text, TIR_FLOAT_TEXT_SIZE, "%.*g", digits, x);
    char *comma = strchr(text, ',');
    if (comma) *comma = '.';
    return text;
}
