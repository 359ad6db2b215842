"""Puts a run's question to the person at the terminal: the form's fields in order, then the action."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from deertrail import jsontext
from deertrail.cli.inputs import Upload, refusal, schema_from, takes_file, takes_files, typed_value
from deertrail.cli.keyboard import Keyboard
from deertrail.cli.words import one_line, say
from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json

if TYPE_CHECKING:
    from deertrail.graph.schemas import Schema

T = TypeVar("T")

_ABOUT_FIELDS = ("properties", "$defs", "definitions", "x-coerce")


class Interview:
    def __init__(self, keyboard: Keyboard, upload: Upload) -> None:
        self._keyboard = keyboard
        self._upload = upload

    async def until_valid(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """A person is asked again. Piped lines are not: the next one was written for another question."""
        while True:
            try:
                return await attempt()
            except WorkflowError as wrong:
                if wrong.code not in (Code.INPUT_INVALID, Code.LIMIT_EXCEEDED) or not self._keyboard.is_person:
                    raise
                say(wrong.message)

    async def answer(self, question: dict[str, Json]) -> tuple[str, dict[str, Json]]:
        actions, form = question["actions"], question.get("formSchema") or {}
        if question["kind"] == "uncertain_effect":
            action = await self.until_valid(partial(self._action, actions))
            return action, await self.until_valid(self._object) if action == "skip" else {}
        values: dict[str, Json] = {}
        for name in form.get("properties", ()):
            values |= await self.until_valid(partial(self._field, form, name))
        if not form.get("properties") and form.keys() - {"type", "properties", "title", "description"}:
            values = await self.until_valid(self._object)
        if len(actions) == 1 and form.get("properties"):
            return actions[0], values
        return await self.until_valid(partial(self._action, actions)), values

    async def _field(self, form: dict[str, Json], name: str) -> dict[str, Json]:
        required = name in form.get("required", ())
        schema = schema_from({key: form[key] for key in _ABOUT_FIELDS if key in form})
        field = form["properties"][name] if isinstance(form["properties"][name], dict) else {}
        prompt = one_line(f"{field.get('title') or name}{_hints(schema, name, field, required)}", 1000)
        if field.get("description"):
            say(f"({one_line(field['description'], 1000)})")
        texts = [await self._keyboard.ask(f"{prompt}: ")]
        if not texts[0].strip():
            if required and name not in schema.with_defaults({}):
                raise refusal(f'"{name}" is required.')
            return {}
        while takes_files(schema, name) and (more := await self._keyboard.ask("Another file, or Enter: ")).strip():
            texts.append(more)
        if "enum" in field or takes_file(schema, name) or takes_files(schema, name):
            texts = [text.strip() for text in texts]
        value = {name: await typed_value(schema, name, texts, self._upload)}
        schema.check(value, Code.INPUT_INVALID, "The answer")
        return value

    async def _action(self, actions: list[str]) -> str:
        choices = ", ".join(f"{number}) {one_line(action)}" for number, action in enumerate(actions, 1))
        prompt = f"Choose {choices}: " if len(actions) > 1 else f"Press Enter to {one_line(actions[0])}: "
        typed = (await self._keyboard.ask(prompt)).strip()
        if typed in actions:
            return typed
        # Where an action's name is a number, only names count.
        numbered = not any(action.isdigit() for action in actions)
        meant = [
            action
            for number, action in enumerate(actions, 1)
            if typed.casefold() in (action.casefold(), "") or (numbered and typed == str(number))
        ]
        if len(meant) != 1:
            raise refusal(f'"{one_line(typed, 50)}" is not one of the choices: {", ".join(actions)}.')
        return meant[0]

    async def _object(self) -> dict[str, Json]:
        text = await self._keyboard.ask("Values, as a JSON object (Enter for none): ")
        try:
            values = jsontext.parse(text.strip() or "{}")
        except ValueError as wrong:
            raise refusal(f"That is not JSON: {wrong}.") from None
        if not isinstance(values, dict):
            raise refusal('The values are an object, such as {"id": 7}.')
        return values


def _hints(schema: "Schema", name: str, field: dict[str, Json], required: bool) -> str:
    hints = []
    if takes_file(schema, name) or takes_files(schema, name):
        hints.append("a file's path")
    elif "enum" in field:
        hints.append(" / ".join(each if isinstance(each, str) else jsontext.dumps(each) for each in field["enum"]))
    elif isinstance(kind := field.get("type"), str) and kind != "string":
        hints.append({"boolean": "yes / no", "array": "a JSON list", "object": "a JSON object"}.get(kind, kind))
    if "default" in field:
        hints.append(f"Enter for {jsontext.dumps(field['default'])}")
    elif not required:
        hints.append("optional")
    return f" [{', '.join(hints)}]" if hints else ""
