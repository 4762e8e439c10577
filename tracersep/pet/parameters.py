"""What a user can choose about PET delineation."""

from dataclasses import dataclass

from tracersep.errors import InputError
from tracersep.pet.outlining.methods import Method, method_named

LARGEST_ORDER = 20
MOST_COMPONENTS = 21
_OF_TNNMU_ALONE = ("order", "component_count", "alpha")


@dataclass(frozen=True)
class PetParameters:
    """The method, and the settings of TNNMU under the names that Kopriva et al. (2017) give them.

    Attributes
    ----------
    method
        One of `METHODS`, or any threshold: "th41" is 41% of the maximum, and "suv3" an SUV of 3.
        By default "local-contrast", or "tnnmu" if its D, M or alpha is changed.
    order
        D, the highest power in the mapping to a multichannel image (equation 3).
    component_count
        M, the number of components extracted (equation 8).
    alpha
        The weight of predictability against entropy in choosing the tumour component (equation 10).
    tau
        The threshold on that component (equation 11), which also moves the level of `local-contrast`.
        A lower one gives a larger outline.
    include_core
        Whether `local-contrast` and `tnnmu` take a cold core into the outline.

    Examples
    --------
    >>> PetParameters(tau=0.3).order
    8
    """

    method: str = ""
    order: int = 8
    component_count: int = 9
    alpha: float = 0.5
    tau: float = 0.15
    include_core: bool = True

    def __post_init__(self) -> None:
        if not self.method:
            is_tuned = any(getattr(self, name) != getattr(PetParameters, name) for name in _OF_TNNMU_ALONE)
            object.__setattr__(self, "method", "tnnmu" if is_tuned else "local-contrast")
        method_named(self.method)
        if self.order not in range(1, LARGEST_ORDER + 1):
            raise InputError(f"The order D is {self.order}. Give a whole number from 1 to {LARGEST_ORDER}.")
        if self.component_count not in range(2, MOST_COMPONENTS + 1):
            raise InputError(
                f"The number of components M is {self.component_count}. Give a whole number from 2 to "
                f"{MOST_COMPONENTS}: the first component is the background."
            )
        if not 0 <= self.alpha <= 1:
            raise InputError(f"Alpha is {self.alpha}. Give a weight from 0 to 1.")
        if not 0 < self.tau < 1:
            raise InputError(f"Tau is {self.tau}. Give a threshold between 0 and 1, such as 0.15.")

    @property
    def algorithm(self) -> Method:
        """The method's entry in the table of methods."""
        return method_named(self.method)


DEFAULTS = PetParameters()
