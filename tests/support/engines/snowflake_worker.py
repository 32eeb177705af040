"""Runs in fakesnow's environment: answers each pickled statement with (rows, error)."""

import pickle
import sys
from datetime import UTC, datetime


def portable(value):
    # The reader may not have the library that this zone comes from.
    return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value


def answer(cursor, sql):
    try:
        rows = cursor.execute(sql).fetchall()
    except Exception as error:
        return None, f"{type(error).__name__}: {error}"
    return [{name: portable(value) for name, value in row.items()} for row in rows], None


def main():
    import fakesnow
    import snowflake.connector

    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    with fakesnow.patch():
        connection = snowflake.connector.connect(database="fairsql", schema="public")
        while requests.peek(1):
            cursor = connection.cursor(snowflake.connector.DictCursor)
            pickle.dump(answer(cursor, pickle.load(requests)), answers)
            answers.flush()


if __name__ == "__main__":
    main()
