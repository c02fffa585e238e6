"""Prints a print format of seeded random integer expressions, and writes reference.c.

The compiled reference prints the same format for eight records, one line each,
and writes their payloads in hexadecimal to the file that its argument names.
"""

import random

EXPRESSION_COUNT = 600
LITERALS = "0 1 7 255 010 3u 5ll 9ULL 0x80000000 2147483648 0xffffffffffffffff 'a' sizeof(u16)".split()
TYPES = "u8,s8,u16,short,int,unsigned,unsigned char,char,long long,u64,unsigned long long,_Bool".split(",")
OPERATORS = "+ - * + - & | ^ < <= > >= == != && ||".split()

REFERENCE = r"""
#include <stdio.h>
#include <stdlib.h>
typedef signed char s8; typedef unsigned char u8; typedef unsigned short u16;
typedef long long s64; typedef unsigned long long u64;
struct record { s8 a; u8 b; short c; int d; unsigned e, padding; s64 f; u64 g; };
int main(int argc, char **argv)
{
    FILE *payloads = fopen(argv[1], "w");
    for (int i = 0; i < 8; i++) {
        struct record record, *REC = &record;
        for (size_t j = 0; j < sizeof(record); j++)
            fprintf(payloads, "%02x", ((u8 *)REC)[j] = i < 2 ? -i : rand());
        fputs("\n", payloads);
        printf(FORMAT);
        puts("");
    }
}
"""


def generate_expression(rng: random.Random, depth: int) -> str:
    """Returns an expression without undefined behaviour under -fwrapv."""
    if depth == 0:
        return rng.choice(LITERALS) if rng.random() < 0.3 else "REC->" + rng.choice("abcdefg")
    first, second, third = (generate_expression(rng, rng.randrange(depth)) for _ in range(3))
    return rng.choice(
        [
            f"{first} {rng.choice(OPERATORS)} {second}",
            f"{first} {rng.choice(OPERATORS)} ({second}) {rng.choice(OPERATORS)} {third}",
            f"{rng.choice('-~!+')} {first}",
            f"({rng.choice(TYPES)}){first}",
            f"({first} ? {second} : {third})",
            f"{first} {rng.choice('/%')} {rng.choice(['3', '-7', '5u', '11ll'])}",
            f"(({first}) {rng.choice(['<<', '>>'])} (({second}) & 15))",
        ]
    )


def main() -> None:
    rng = random.Random(1)
    conversions = " ".join(["%lld"] * EXPRESSION_COUNT)
    arguments = [f"(long long)({generate_expression(rng, 4)})" for _ in range(EXPRESSION_COUNT)]
    print_format = ", ".join([f'"{conversions}"', *arguments])
    with open("reference.c", "w", encoding="ascii") as reference:
        reference.write(REFERENCE.replace("FORMAT", print_format))
    print(print_format)


if __name__ == "__main__":
    main()
