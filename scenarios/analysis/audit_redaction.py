"""Remove from an audit's result what a report's disclosure level does not allow."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from scenarios.results.redaction import (
    Disclosure,
    DisclosureLevel,
    redact_params,
    strip_directories,
)

if TYPE_CHECKING:
    from scenarios.auditing.findings import Finding
    from scenarios.auditing.report import AuditResult


def redact_audit(
    audit: "AuditResult", disclosure: Disclosure, level: DisclosureLevel
) -> "AuditResult":
    """Keep the verdicts and the message that leaks. The details of a leak may quote inputs."""

    def redact_finding(finding: "Finding") -> "Finding":
        if evidence := finding.evidence:
            if origin := evidence.origin:
                source, called_from = map(os.path.basename, (origin.source, origin.called_from))
                origin = origin._replace(source=source, called_from=called_from)
            mask_source = evidence.mask_source and os.path.basename(evidence.mask_source)
            evidence = replace(evidence, origin=origin, mask_source=mask_source)
            if level != "everything":
                evidence = replace(evidence, detail="details withheld", correlates_with=None)
        remarks = finding.remarks if level == "everything" else []
        return replace(finding, evidence=evidence, remarks=list(map(strip_directories, remarks)))

    adversaries = tuple(
        replace(
            adversary,
            finding=redact_finding(adversary.finding),
            granted=adversary.granted and redact_finding(adversary.granted),
        )
        for adversary in audit.adversaries
    )
    # `disclosure` describes the shrunk job, so it does not cover a list that the audit replaced.
    shrunk = {
        name: (stated, audited)
        for name, (stated, audited) in audit.shrunk.items()
        if level == "everything" or (name in disclosure.public_params and isinstance(stated, int))
    }
    params = redact_params(audit.params, disclosure, level)
    return replace(audit, params=params, adversaries=adversaries, shrunk=shrunk)
