from collections import Counter

import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error


def test_schemathesis_finds_no_server_error(pocket_server):
    schema = schemathesis.openapi.from_url(f"{pocket_server.url}/openapi.json")
    operations, statuses = [result.ok() for result in schema.get_all_operations()], Counter()

    @settings(max_examples=80)
    @given(data=st.data())
    def fuzz(operation, mode, data):
        case = data.draw(operation.as_strategy(generation_mode=mode))
        statuses[case.call_and_validate(checks=[not_a_server_error]).status_code] += 1

    for operation in operations:
        fuzz(operation, GenerationMode.POSITIVE)
    for path in ("/v1/audio/speech", "/v1/audio/voices"):
        fuzz(schema[path]["POST"], GenerationMode.NEGATIVE)
    assert len(operations) == 9 and statuses[200] and statuses[400]
