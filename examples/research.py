# Three researchers in parallel, and then a writer and a critic. research.toml describes them.
import asyncio

questions = [f"The {angle} of: {request}" for angle in ["history", "costs", "risks"]]
notes = await asyncio.gather(*[researcher(request=question) for question in questions])
brief = "\n\n".join([f"Topic: {request}"] + [note["summary"] for note in notes])

draft: str = (await writer(request=brief))["summary"]
for _ in range(2):
    review = (await critic(request=draft))["result"]
    if review["is_good"]:
        break
    again = f"{brief}\n\nYour draft: {draft}\n\nImprove it: {review['advice']}"
    draft = (await writer(request=again))["summary"]
draft
