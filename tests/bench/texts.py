"""Prompts for the server's benchmarks."""

CODE = '''def read_orders(path):
    """Reads one order from each line, and skips the blank ones."""
    orders = []
    with open(path, encoding="utf-8") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            customer, product, count, price = line.strip().split(";")
            if int(count) <= 0:
                raise ValueError(f"line {number}: the count must be positive")
            orders.append((customer, product, int(count), float(price)))
    return orders


def report(path):
    totals = {}
    for customer, product, count, price in read_orders(path):
        totals[customer] = totals.get(customer, 0) + count * price
    for customer in sorted(totals, key=totals.get, reverse=True):
        print(f"{customer:20} {totals[customer]:10.2f}")
'''

# The prompt and the temperature.
TASKS = {
    "edit": (
        "Rename the function read_orders to load_orders in this code. Change nothing else, and"
        f" reply with the whole code.\n\n```python\n{CODE}```",
        0,
    ),
    "story": ("Write a long story about a lighthouse keeper who finds a letter.", 0.8),
    "explain": ("Explain in detail how tides work, and why there are two each day.", 0),
}

JSON_REQUEST = (
    'Reply with a JSON object whose key "ships" lists twelve ships, each with a "name", the "year"'
    ' it was built, and a "story" of one sentence.'
)
SHIPS = {
    "type": "object",
    "properties": {
        "ships": {
            "type": "array",
            "minItems": 12,
            "items": {
                "type": "object",
                "properties": {
                    "name": {"type": "string"},
                    "year": {"type": "integer"},
                    "story": {"type": "string"},
                },
                "required": ["name", "year", "story"],
                "additionalProperties": False,
            },
        }
    },
    "required": ["ships"],
    "additionalProperties": False,
}


def ship_log(tokens: int) -> str:
    """About that many tokens."""
    return "\n".join(
        f"Day {100 + day}: wind of {10 + day * 7 % 31} knots, and {50 + day * 13 % 47} miles made."
        for day in range(tokens // 22)
    )
