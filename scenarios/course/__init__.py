"""What the course's notebooks import: exercises that grade answers, and a view of source code."""

from scenarios.course.exercises import EXERCISES, check
from scenarios.course.grading import BRIEF, Exercise, Grade
from scenarios.course.source_listing import show

__all__ = ["BRIEF", "EXERCISES", "Exercise", "Grade", "check", "show"]
