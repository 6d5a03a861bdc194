"""A DBOS workflow of one step, without retries. Launching recovers it."""

from dbos import DBOS, SetWorkflowID
from effect import FOLDER, STARTS, pay

DBOS(
    config={
        "name": "bill",
        "system_database_url": f"sqlite:///{FOLDER}/dbos.sqlite3",
        "log_level": "ERROR",
    }
)


@DBOS.step(retries_allowed=False)
def step() -> str:
    return pay()


@DBOS.workflow()
def bill() -> str:
    return step()


DBOS.launch()
if STARTS:
    with SetWorkflowID("bill"):
        bill()
DBOS.retrieve_workflow("bill").get_result()
DBOS.destroy()
print("completed")
