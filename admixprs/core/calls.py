"""The codes for calls and people, which are PLINK's."""

MISSING_CALL = -9
NO_FID = "0"
MALE, FEMALE = 1, 2
