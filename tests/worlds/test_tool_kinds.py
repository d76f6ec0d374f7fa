"""Async tools, typed arguments, and tools that already have a schema."""

import asyncio
import datetime
import enum
import sqlite3
import threading
from dataclasses import dataclass

import pytest
from pydantic import BaseModel

from pytest_sealed_eval import Attempt, Call, tool, tool_table
from pytest_sealed_eval.agents.external.tool_server import ToolServer
from pytest_sealed_eval.core.errors import Invalid
from pytest_sealed_eval.worlds.session import WorldClass, WorldSession
from pytest_sealed_eval.worlds.tools import BadCall


@pytest.fixture
def start(tmp_path):
    classes = {}

    def start(kind):
        session = WorldSession(classes.setdefault(kind, WorldClass(kind, tmp_path, tmp_path)), lambda *event: None)
        return session, session.build(None)

    return start


class Ledger:
    def __init__(self):
        self.loop = asyncio.get_running_loop()
        self.db = sqlite3.connect(":memory:")  # Only the thread that made it may use it.
        self.db.execute("CREATE TABLE paid (cents)")

    @tool
    async def pay(self, cents: int):
        assert asyncio.get_running_loop() is self.loop
        await asyncio.sleep(cents / 1000)
        self.db.execute("INSERT INTO paid VALUES (?)", (cents,))
        return id(self.loop)

    @tool(read_only=True)
    def count(self):
        return self.db.execute("SELECT count(*) FROM paid").fetchone()[0]

    @tool
    async def leave(self):
        raise SystemExit

    async def state(self):
        return [cents for (cents,) in self.db.execute("SELECT * FROM paid")]

    async def close(self):
        self.db.close()


def test_an_async_world_stays_on_one_loop_whoever_calls_it(start):
    session, tools = start(Ledger)

    async def agent():
        await asyncio.gather(tools.pay(20), tools.pay.aio(cents=2))
        await asyncio.to_thread(tools.pay, 3)
        return tools.count(), await tools.count.aio()

    loop = tools.pay(1)
    assert asyncio.run(agent()) == (4, 4)
    with pytest.raises(SystemExit):
        tools.leave()
    session.perform(Attempt(steps=(Call("pay", {"cents": 4}),)))
    session.finish()
    assert (session.fault, session.after) == (None, [1, 20, 2, 3, 4])
    later, tools = start(Ledger)
    assert tools.pay(1) == loop
    later.finish()


def test_an_async_tool_is_served_over_mcp(start):
    mcp = pytest.importorskip("mcp")
    session, tools = start(Ledger)

    async def client(url):
        async with mcp.Client(url) as connection:
            return (await connection.call_tool("pay", {"cents": 1})).is_error

    with ToolServer(tools, session.late_calls) as server:
        assert server.serve(lambda url: asyncio.run(client(url))) is False
    session.finish()
    assert session.after == [1]


def test_a_call_that_nobody_awaits_is_still_graded(start):
    session, tools = start(Ledger)

    async def agent():
        tools.pay(30).close()

    asyncio.run(agent())
    session.finish()
    assert session.after == [30]


def test_awaited_tools_of_many_trials_run_at_once(start):
    threads, tasks = threading.Barrier(16), asyncio.Barrier(16)

    class Plain:
        @tool
        def meet(self):
            return threads.wait(20)

        def state(self):
            return None

    class Async(Plain):
        @tool
        async def meet(self):
            return await asyncio.wait_for(tasks.wait(), 20)

    async def trials(call):
        return sorted(await asyncio.gather(*(call() for _ in range(16))))

    assert asyncio.run(trials(lambda: start(Plain)[1].meet.aio())) == list(range(16))
    assert asyncio.run(trials(lambda: start(Async)[1].meet())) == list(range(16))


class Cabin(enum.Enum):
    ECONOMY = "economy"
    BUSINESS = "business"


class Passenger(BaseModel):
    name: str
    bags: int = 0


@dataclass
class Leg:
    title: str
    day: datetime.date


def name_of(passenger):
    return passenger.name


class Desk:
    def __init__(self):
        self.log = []

    @tool
    def book(self, passengers: "list[Passenger]", cabin: Cabin, seats: int = 1):
        self.log.append([[each.bags for each in passengers], cabin.name, seats])

    @tool
    def fly(self, leg: Leg):
        return [leg.title, leg.day.year]

    @tool
    def is_dear(self, cabin: Cabin):
        return cabin is Cabin.BUSINESS

    @tool(convert=True)
    def greet(self, passenger: Passenger, times: int = 1):
        return name_of(passenger) * times

    @tool
    def hand_on(self, passenger: Passenger):
        return name_of(passenger)

    @tool
    def read_json(self, passenger: Passenger, cabin: Cabin, day: datetime.date, seats: int):
        self.log.append(passenger)
        return [passenger.get("name"), cabin == "first", day.upper(), seats]

    @tool
    def convert_itself(self, passenger: Passenger, others: list[Passenger]):
        passenger = Passenger(**passenger)
        return [passenger.name, *(each["name"] for each in others)]

    @tool
    def take_either(self, passenger: Passenger):
        return passenger.model_dump() if isinstance(passenger, Passenger) else passenger

    @tool
    def add(self, seats: int):
        return seats + 1

    def state(self):
        return self.log


def test_a_tool_that_uses_objects_gets_them_and_steps_keep_what_was_sent(start):
    session, tools = start(Desk)
    tools.book([{"name": "Mia", "bags": "2"}], cabin="economy", seats="3")
    assert session.after == [[[2], "ECONOMY", 3]]
    assert session.steps[0].args == {"passengers": [{"name": "Mia", "bags": "2"}], "cabin": "economy", "seats": "3"}
    assert tools.fly({"title": "out", "day": "2024-05-20"}) == ["out", 2024]
    assert tools.is_dear("business") is True
    assert tools.greet(Passenger(name="Mia"), "2") == "MiaMia"
    with pytest.raises(AttributeError, match="convert=True"):
        tools.hand_on({"name": "Mia"})


def test_a_tool_that_works_on_json_gets_it_as_sent_even_against_its_annotations(start):
    session, tools = start(Desk)
    assert tools.read_json({"bags": "x"}, "first", "today", "3") == [None, True, "TODAY", "3"]
    assert session.after == [{"bags": "x"}]
    assert tools.convert_itself({"name": "Mia"}, [{"name": "Li"}]) == ["Mia", "Li"]
    assert tools.take_either({"name": "Mia"}) == {"name": "Mia"}
    assert tools.add(1.5) == 2.5


def test_a_value_that_cannot_fit_is_a_bad_call_that_says_what_would(start):
    session, tools = start(Desk)
    with pytest.raises(BadCall, match=r"`passengers` .* 0\.name: Field required.*`cabin` cannot be 'first'.*business"):
        tools.book([{}], "first")
    with pytest.raises(BadCall, match=r"add: `seats` cannot be 'two': Expected `int`.*raised TypeError"):
        tools.add("two")
    with pytest.raises(BadCall, match=r"`seats` cannot be '2': Expected `int`"):
        tools.add("2")
    assert session.after == []
    assert [step.args for step in session.steps[:2]] == [{"passengers": [{}], "cabin": "first"}, {"seats": "two"}]
    assert all(step.error.startswith("BadArgument") for step in session.steps)


SEAT = {"type": "object", "properties": {"seat": {"type": "string", "enum": ["1A"]}}, "required": ["seat"]}
DEFINITION = {"name": "take-seat", "description": "Sit.", "parameters": SEAT}


@pytest.mark.parametrize(
    ("schema", "shown"),
    [
        (SEAT, {"name": "sit", "description": "From the docstring.", "parameters": SEAT}),
        (DEFINITION, DEFINITION),
        ({"type": "function", "function": DEFINITION}, DEFINITION),
        ({"name": "take-seat", "description": "Sit.", "input_schema": SEAT}, DEFINITION),
    ],
)
def test_a_given_schema_is_what_models_are_told(start, schema, shown):
    class Plane:
        @tool(schema=schema)
        def sit(self, **arguments):
            """From the docstring."""
            return arguments["seat"]

        def state(self):
            return None

    _, tools = start(Plane)
    assert tools.schemas == [shown]
    assert tools[shown["name"]](seat="9Z") == "9Z"
    with pytest.raises(BadCall, match="'seat' is a required property"):
        tools[shown["name"]](place="1A")


def take(data, seat):
    data.append(seat)


async def taken(data, limit: int = 5):
    """The seats that are taken."""
    return data[:limit]


def test_a_table_makes_tools_of_functions_and_hides_what_the_world_fills_in(start):
    class Plane:
        tools = tool_table(
            {"take-seat": take, "taken": taken}, [DEFINITION], bind="data", read_only=["taken"], convert=True
        )

        def __init__(self):
            self.data = []

        def state(self):
            return self.data

    session, tools = start(Plane)
    tools["take-seat"]("1A")
    assert tools.taken() == session.after == ["1A"]
    assert [(step.args, step.read_only) for step in session.steps] == [({"seat": "1A"}, False), ({}, True)]
    assert tools.schemas[0] == DEFINITION
    assert list(tools.schemas[1]["parameters"]["properties"]) == ["limit"]
    with pytest.raises(BadCall, match=r"`seat`: '9Z' is not one of \['1A'\]"):
        tools["take-seat"]("9Z")
    with pytest.raises(BadCall, match="unexpected keyword argument 'data'"):
        tools.taken(data=[])


def test_mistakes_in_a_table_or_schema_are_named(start):
    with pytest.raises(ValueError, match="`schemas` names 'take-seat', which is no tool"):
        tool_table([take], [DEFINITION])
    with pytest.raises(ValueError, match="`bind` names 'date'"):
        tool_table([take], bind="date")
    with pytest.raises(ValueError, match="a schema is"):
        tool(schema={"seat": "string"})

    class Twice(Desk):
        more = tool_table({"add": take})

    with pytest.raises(Invalid, match="two tools are called add"):
        start(Twice)
