"""The common parts of `csv`."""

import re
from typing import Any

Error = ValueError
QUOTE_MINIMAL = 0
QUOTE_ALL = 1
QUOTE_NONNUMERIC = 2
QUOTE_NONE = 3


class _Dialect:
    def __init__(
        self,
        delimiter: str = ",",
        quotechar: str | None = '"',
        escapechar: str | None = None,
        doublequote: bool = True,
        skipinitialspace: bool = False,
        lineterminator: str = "\r\n",
        quoting: int = QUOTE_MINIMAL,
        strict: bool = False,
    ) -> None:
        if not isinstance(delimiter, str) or len(delimiter) != 1:
            raise TypeError('"delimiter" must be a 1-character string')
        self.delimiter = delimiter
        self.quotechar = quotechar
        self.escapechar = escapechar
        self.doublequote = doublequote
        self.skipinitialspace = skipinitialspace
        self.lineterminator = lineterminator
        self.quoting = QUOTE_NONE if quotechar is None else quoting
        self.strict = strict


excel = _Dialect()
excel_tab = _Dialect(delimiter="\t")
unix_dialect = _Dialect(lineterminator="\n", quoting=QUOTE_ALL)
_NAMED = {"excel": excel, "excel-tab": excel_tab, "unix": unix_dialect}
_OPTIONS = ["delimiter", "quotechar", "escapechar", "doublequote", "skipinitialspace"]
_OPTIONS += ["lineterminator", "quoting", "strict"]


def _dialect(base: Any, options: dict[str, Any]) -> _Dialect:
    if isinstance(base, str):
        if base not in _NAMED:
            raise ValueError("unknown dialect")
        base = _NAMED[base]
    inherited = {name: getattr(base, name) for name in _OPTIONS}
    inherited.update(options)
    return _Dialect(**inherited)


def _any_of(characters: list[str | None]) -> str:
    """Returns the inside of a regular expression's character class."""
    return "".join([re.escape(character) for character in characters if character])


class _Reader:
    def __init__(self, lines: Any, dialect: _Dialect) -> None:
        self.dialect = dialect
        self.line_num = 0
        self._lines = iter(lines)
        self._quote = None if dialect.quoting == QUOTE_NONE else dialect.quotechar
        space = " " if dialect.skipinitialspace else None
        special = _any_of([self._quote, dialect.escapechar, space, "\r", "\n", "\0"])
        self._special = re.compile(f"[{special}]")
        self._tokens = re.compile(f"[^{special}{_any_of([dialect.delimiter])}]+|.", re.DOTALL)

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> list[Any]:
        line = next(self._lines)
        self.line_num += 1
        if not isinstance(line, str):
            raise ValueError("iterator should return strings (open the file in text mode)")
        text = line.rstrip("\r\n")
        if not text:
            return []
        if self.dialect.quoting == QUOTE_NONNUMERIC or self._special.search(text):
            return self._parse(line)
        return text.split(self.dialect.delimiter)

    def _field(self, text: str, state: str, quoted: bool) -> Any:
        if state == "quoted" and self.dialect.strict:
            raise ValueError("unexpected end of data")
        numeric = self.dialect.quoting == QUOTE_NONNUMERIC and text and not quoted
        return float(text) if numeric else text

    def _parse(self, line: Any) -> list[Any]:
        """Reads one row, which goes on over more lines while a quote is open."""
        dialect, quote = self.dialect, self._quote
        delimiter, escape = dialect.delimiter, dialect.escapechar
        row, field, state, quoted, escaped = [], "", "start", False, False
        while True:
            if "\0" in line:
                raise ValueError("line contains NUL; is the file's encoding 'utf-16-le'?")
            continued = False
            for token in self._tokens.findall(line):
                if escaped:
                    field, escaped, continued = field + token, False, token in "\r\n"
                elif state == "quoted" and token != escape:
                    if token != quote:
                        field += token
                    else:
                        state = "closed" if dialect.doublequote else "plain"
                elif token in "\r\n":
                    state = "ended"
                elif state == "ended":
                    raise ValueError("new-line character seen in unquoted field")
                elif token == delimiter:
                    row.append(self._field(field, state, quoted))
                    field, state, quoted = "", "start", False
                elif token == quote and state != "plain":
                    field += token if state == "closed" else ""
                    state, quoted = "quoted", True
                elif token == escape and state != "closed":
                    escaped = True
                    state = "plain" if state == "start" else state
                elif state == "closed" and dialect.strict:
                    raise ValueError(f"'{delimiter}' expected after '{quote}'")
                elif not (state == "start" and token == " " and dialect.skipinitialspace):
                    field, state = field + token, "plain"
            is_open = state == "quoted" or (continued and state != "ended")
            line = next(self._lines, None) if is_open else None
            if line is None:
                return row + [self._field(field, state, quoted)]
            self.line_num += 1


class _Writer:
    def __init__(self, file: Any, dialect: _Dialect) -> None:
        self.dialect = dialect
        self._file = file
        special = [dialect.delimiter, dialect.quotechar, dialect.escapechar, "\r", "\n"]
        self._special = re.compile(f"[{_any_of(special + list(dialect.lineterminator))}]")

    def _field(self, value: Any) -> str:
        dialect = self.dialect
        text = "" if value is None else str(value)
        quoted = dialect.quoting == QUOTE_ALL or (
            dialect.quoting == QUOTE_NONNUMERIC and not isinstance(value, (int, float))
        )
        # The escape character goes first, so that no escape is escaped again.
        found = sorted(set(self._special.findall(text)), key=lambda c: c != dialect.escapechar)
        for character in found:
            is_quote = character == dialect.quotechar
            if dialect.quoting != QUOTE_NONE and character != dialect.escapechar:
                if not is_quote or dialect.doublequote:
                    text = text.replace(character, character * 2) if is_quote else text
                    quoted = True
                    continue
            if dialect.escapechar is None:
                raise ValueError("need to escape, but no escapechar set")
            text = text.replace(character, dialect.escapechar + character)
        return f"{dialect.quotechar}{text}{dialect.quotechar}" if quoted else text

    def _line(self, row: Any) -> str:
        fields = [self._field(value) for value in row]
        if fields == [""]:
            if self.dialect.quoting == QUOTE_NONE:
                raise ValueError("single empty field record must be quoted")
            fields = [f"{self.dialect.quotechar}" * 2]
        return self.dialect.delimiter.join(fields) + self.dialect.lineterminator

    def writerow(self, row: Any) -> Any:
        return self._file.write(self._line(row))

    def writerows(self, rows: Any) -> None:
        self._file.write("".join([self._line(row) for row in rows]))


def reader(csvfile: Any, dialect: Any = "excel", **options: Any) -> _Reader:
    return _Reader(csvfile, _dialect(dialect, options))


def writer(csvfile: Any, dialect: Any = "excel", **options: Any) -> _Writer:
    return _Writer(csvfile, _dialect(dialect, options))


def field_size_limit(limit: int | None = None) -> int:
    """Only memory limits a field here."""
    return 2**63 - 1


class DictReader:
    def __init__(
        self,
        f: Any,
        fieldnames: Any = None,
        restkey: Any = None,
        restval: Any = None,
        dialect: Any = "excel",
        **options: Any,
    ) -> None:
        self.reader = reader(f, dialect, **options)
        self.fieldnames: Any = next(self.reader, None) if fieldnames is None else list(fieldnames)
        self.restkey = restkey
        self.restval = restval
        self.line_num = self.reader.line_num

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> dict[Any, Any]:
        row = next(self.reader)
        while not row:
            row = next(self.reader)
        self.line_num = self.reader.line_num
        names = self.fieldnames
        record = dict(zip(names, row, strict=False))
        if len(row) > len(names):
            record[self.restkey] = row[len(names) :]
        for name in names[len(row) :]:
            record[name] = self.restval
        return record


class DictWriter:
    def __init__(
        self,
        f: Any,
        fieldnames: Any,
        restval: Any = "",
        extrasaction: str = "raise",
        dialect: Any = "excel",
        **options: Any,
    ) -> None:
        if extrasaction not in ("raise", "ignore"):
            raise ValueError(f"extrasaction ({extrasaction}) must be 'raise' or 'ignore'")
        self.writer = writer(f, dialect, **options)
        self.fieldnames = list(fieldnames)
        self.restval = restval
        self.extrasaction = extrasaction

    def _row(self, record: dict[Any, Any]) -> list[Any]:
        extra = [repr(name) for name in record.keys() if name not in self.fieldnames]
        if extra and self.extrasaction == "raise":
            raise ValueError("dict contains fields not in fieldnames: " + ", ".join(extra))
        return [record.get(name, self.restval) for name in self.fieldnames]

    def writeheader(self) -> Any:
        return self.writer.writerow(self.fieldnames)

    def writerow(self, rowdict: dict[Any, Any]) -> Any:
        return self.writer.writerow(self._row(rowdict))

    def writerows(self, rowdicts: Any) -> None:
        self.writer.writerows([self._row(record) for record in rowdicts])


class Sniffer:
    def sniff(self, sample: str, delimiters: Any = None) -> _Dialect:
        """Finds the delimiter that gives every row the same number of fields."""
        lines = sample.splitlines(True)
        for delimiter in delimiters or ",\t;|":
            rows = [row for row in reader(lines, delimiter=delimiter) if row]
            # A sample's last row is often cut off.
            widths = {len(row) for row in (rows[:-1] if len(rows) > 2 else rows)}
            if len(widths) == 1 and 1 not in widths:
                spaced = lines[0].count(delimiter) == lines[0].count(delimiter + " ")
                return _Dialect(delimiter=delimiter, skipinitialspace=spaced)
        raise ValueError("Could not determine delimiter")
