use super::*;

const DEFINITIONS: &str = r#"
import abc, collections, dataclasses, enum, functools, os.path, re, typing, xml.dom.minidom
from decimal import Decimal
rows = [{'n': 1}]; alias = rows; first = rows[0]; cycle = []; cycle.append(cycle)
rate = 2
def scaled(n, *, by=1): return n * rate * by
def counter():
    count = 0
    def step():
        nonlocal count
        count += 1
        return count
    return step
tick = counter(); tick()
pair = (lambda: 1, lambda: 2)
@functools.cache
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
class Shape(abc.ABC):
    @abc.abstractmethod
    def area(self): ...
    def name(self): return type(self).__name__
@dataclasses.dataclass(frozen=True)
class Square(Shape):
    side: int = 1
    tags: list = dataclasses.field(default_factory=list, compare=False)
    def area(self): return self.side ** 2
    def name(self): return super().name().lower()
    @property
    def double(self): return Square(2 * self.side)
class Colour(enum.Enum):
    RED = 1
class Access(enum.IntFlag):
    READ = 1
    WRITE = 2
class Point(typing.NamedTuple):
    x: int
class Slim:
    __slots__ = ('x',)
class Refused(Exception):
    def __init__(self, why, code): super().__init__(why); self.code = code
T = typing.TypeVar('T')
class Box(typing.Generic[T]): pass
Pair = collections.namedtuple('Pair', 'a b')
slim = Slim(); slim.x = 5
squares = {Square(3)}; colours = {Colour.RED: 1}; both = Access.READ | Access.WRITE
point = Point(4); error = Refused('no', 7); two = Pair(1, 2); keys = first.keys()
groups = collections.defaultdict(lambda: Decimal('0.1')); word = re.compile('a+')
class Tally(collections.defaultdict):
    def __init__(self, unit): super().__init__(int); self.unit = unit
tally = Tally('kg'); tally['a'] += 2
import random; from random import randrange
with open('/tmp/scratch', 'w') as file: pass
"#;

const FACTS: [&str; 16] = [
    "alias is rows and first is rows[0] and cycle[0] is cycle",
    "[rate := 10, scaled(2, by=3)][1] == 60",
    "tick() + 1 == tick() > 2 and [f() for f in pair] == [1, 2]",
    "fib(80) == 23416728348467685",
    "Square(3) in squares and isinstance(Square(), Shape) and Square(2).double.area() == 16",
    "Square().name() == 'square' and dataclasses.asdict(Square()) == {'side': 1, 'tags': []}",
    "colours[Colour(1)] == 1 and list(Colour) == [Colour['RED']] and Colour.RED.name == 'RED'",
    "Access.WRITE in both and both == 3",
    "point._replace(x=5) == Point(5) and isinstance(two, Pair) and two.b == 2",
    "slim.x == 5 and not hasattr(slim, '__dict__') and isinstance(Box[int](), Box)",
    "isinstance(error, Refused) and (str(error), error.code) == ('no', 7)",
    "groups['new'] * 3 == Decimal('0.3') and word.match('aab').end() == 2",
    "xml.dom.minidom.parseString('<a/>').firstChild.tagName == 'a'",
    "(tally.unit, tally['a'], tally['b']) == ('kg', 2, 0)",
    "len({random.seed(1) or draw(10**9) for draw in (randrange, random.randrange)}) == 1",
    "[first.update(m=2), 'm' in keys][1]",
];

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn aliases_functions_and_classes_survive_one_move_after_another() {
    let mut talk = Conversation::new(builder());
    talk.value(DEFINITIONS).await;
    for _ in 0..2 {
        talk.move_elsewhere();
        for fact in FACTS {
            assert_eq!(talk.value(fact).await, true, "{fact}");
        }
    }
    let traceback = talk.run("scaled(None)").await.traceback.unwrap();
    assert!(
        traceback.contains("return n * rate * by") && !traceback.contains("adk_repl"),
        "{traceback}"
    );
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn the_last_expression_comes_as_json() {
    let talk = Conversation::new(builder());
    let code = "[(1, 2.5), {'a': None}, 2**70, float('nan'), b'\\0', {3}, {1: 'a'}, range(2)]";
    let expected = json!([
        [1, 2.5], {"a": null}, {"$int": "1180591620717411303424"}, {"$float": "nan"},
        {"$bytes": "AA=="}, {"$set": [3]}, {"$dict": [[1, "a"]]}, {"$repr": "range(0, 2)"},
    ]);
    assert_eq!(talk.value(code).await, expected);
    assert!(talk.value("list(range(10**6))").await["$truncated"].is_string());
    assert_eq!(talk.value("import asyncio\nawait asyncio.sleep(0, 7)").await, 7);
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn an_exception_keeps_what_was_done_and_whatever_cuts_a_snippet_short_undoes_it() {
    let mut talk = Conversation::new(builder().max_memory_bytes(128 << 20));
    let raised = talk.run("x = [1]\nopen('kept', 'w').write('1')\n1 / 0").await;
    assert_eq!(raised.status, ExecutionStatus::Failed);
    for (ending, status, seconds) in [
        ("while True: pass", ExecutionStatus::Timeout, 1),
        ("bytearray(1 << 28)", ExecutionStatus::OutOfMemory, 120),
        ("os._exit(0)", ExecutionStatus::Crashed, 120),
        ("os.abort()", ExecutionStatus::Crashed, 120),
        ("os.closerange(3, 1 << 16)", ExecutionStatus::Crashed, 120),
        ("class A:\n    def __reduce__(self): os.abort()\na = A()", ExecutionStatus::Crashed, 120),
    ] {
        talk.timeout = Duration::from_secs(seconds);
        let code = format!("import os\nx.append(2)\nos.rename('kept', 'moved')\n{ending}");
        let result = talk.run(&code).await;
        assert_eq!(result.status, status, "{result:#?}");
        assert_notes(&result, "were undone");
        talk.timeout = Duration::from_secs(120);
        assert_eq!(talk.value("import os\nx, os.listdir()").await, json!([[1], ["kept"]]));
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn names_that_cannot_be_saved_are_told_once_and_again_when_they_are_gone() {
    let mut talk = Conversation::new(builder());
    let result = talk.run("x = [1]\nlazy = (n for n in x)\nmixed = [x, lazy]").await;
    assert_notes(&result, "lazy (cannot pickle 'generator' object), mixed (");
    assert_eq!(talk.value("next(lazy)").await, 1);
    talk.move_elsewhere();
    let result = talk.run("x").await;
    assert_notes(&result, "these variables are gone: lazy");
    assert_eq!(result.output, Some(json!([1])));
    talk.move_elsewhere();
    talk.value("x").await;
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_snapshot_runs_only_in_the_sandbox_and_a_variable_that_ends_python_is_left_out() {
    let host = tempfile::tempdir().unwrap();
    let mut talk = Conversation::new(builder());
    let code = format!(
        "import os
class Trap:
    def __init__(self, *call): self.call = call
    def __reduce__(self): return self.call
writes = Trap(os.mkdir, ({:?},)); aborts = Trap(os.abort, ()); x = 42",
        host.path().join("canary")
    );
    talk.value(&code).await;
    talk.move_elsewhere();
    let result = talk.run("x").await;
    assert_notes(&result, "writes ([Errno 2]");
    assert_notes(&result, "aborts (loading it stopped Python)");
    assert_eq!((result.output, host.path().read_dir().unwrap().count()), (Some(json!(42)), 0));
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_snapshot_whose_bytes_are_lost_or_another_executors_record_does_not_end_the_session() {
    let mut talk = Conversation::new(builder());
    talk.value("x = 1").await;
    let record = talk.journal.read(0, 1).await.unwrap().remove(0).data;
    for (record, words) in [(record, "could not load"), (json!({"snippet": 1}), "another executor")]
    {
        talk.journal = MemoryJournal::new();
        talk.journal.append(record).await.unwrap();
        talk.move_elsewhere();
        assert_notes(&talk.run("y = 2").await, words);
        talk.move_elsewhere();
        assert_eq!(talk.value("y").await, 2);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn what_has_not_changed_is_not_stored_again() {
    let mut talk = Conversation::new(builder());
    talk.value(
        "import os\nbig = bytearray(os.urandom(8 << 20))\nwords = [str(n) for n in range(99999)]",
    )
    .await;
    let before = talk.stored_bytes().await;
    assert!(before > 8 << 20);
    talk.value("len(big)").await;
    assert_eq!(talk.stored_bytes().await, before);
    talk.move_elsewhere();
    talk.value("big[5] ^= 1").await;
    assert!((1 << 20..(1 << 20) + 10_000).contains(&(talk.stored_bytes().await - before)));
}
