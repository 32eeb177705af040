"""The logical plan: a spec, resolved once into a Question. Nothing here writes SQL."""

from fairsql.plan.question import Question
from fairsql.plan.resolution import question_of

__all__ = ["Question", "question_of"]
