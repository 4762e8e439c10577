"""Awkward studies of many organs, sketched in two dimensions. They share no code with the project's phantoms.

Lengths are an adult's, in mm: x towards the patient's right, and y towards the feet from the tip of the sternum.
Curves are shares of the dose, second by second.
"""

import numpy as np
from scipy import ndimage, signal

from tracersep.study import DynamicStudy, planar_geometry

SHORT = (((36, 10),), ((38, 10),), ((60, 5),), ((24, 15),))
LONG = (((60, 60),), ((120, 10),), ((30, 2), (40, 30)), ((90, 20),), ((80, 15),))


class Sketch:
    """A patient with blood and soft tissue, to whom organs are added. Clearances are shares of the blood per minute."""

    def __init__(self, random, centre, cleared, posterior=0.5, schemes=LONG, fields=(330, 560), size=None):
        self.random, uniform = random, random.uniform
        self.size = size or (uniform(0.4, 0.8) if uniform() < 0.2 else uniform(0.88, 1.12))
        self.is_posterior, self.field_mm = uniform() < posterior, uniform(*fields) * min(self.size + 0.15, 1)
        self.duration_s = np.concatenate([[float(s)] * n for n, s in schemes[random.integers(len(schemes))]])
        self.y, self.x = (np.indices((64, 64)) - 31.5) * self.field_mm / 64 / self.size
        self.y, self.x = self.y + centre + uniform(-35, 35), self.x + uniform(-30, 30)
        self.time_s, self.parts = np.arange(self.duration_s.sum()), []
        bolus, leak = self.after(1.0 * (self.time_s == random.integers(25)), uniform(5, 14)), uniform(0.08, 0.25)
        mixed = self.stay(self.after(bolus, 15), 60 / (cleared + leak))
        self.tissue = self.stay(mixed * leak / 60, uniform(400, 1000))
        self.blood = mixed + uniform(25, 50) * bolus + 0.25 * self.tissue
        self.arterial = self.after(self.blood, 8)
        self.portal = self.after(self.arterial, uniform(12, 25))
        self.half_width = uniform(135, 200)

    def after(self, flow, mean_s):
        kernel = self.time_s**2 * np.exp(-3 * self.time_s / mean_s)
        return signal.fftconvolve(flow, kernel / kernel.sum())[: len(flow)].clip(0)

    def stay(self, flow, mean_s):
        return signal.lfilter([1], [1, -np.exp(-1 / mean_s)], flow)

    def oval(self, x, y, across, down, tilt=0.0):
        """Return the thickness of a lumpy ellipsoid."""
        dx, dy = self.x - x - self.random.uniform(-6, 6), self.y - y - self.random.uniform(-6, 6)
        u, v = (dx * np.cos(tilt) + dy * np.sin(tilt)) / across, (dy * np.cos(tilt) - dx * np.sin(tilt)) / down
        lumps = 1 + 0.12 * np.cos(3 * np.arctan2(u, v) + self.random.uniform(0, 7))
        return np.sqrt((lumps - u**2 - v**2).clip(0)) / (across * down)

    def add(self, shape, curve, depth_mm=110):
        """Add an organ this far from the back. `shape` comes from `oval`, so what is out of view is not counted."""
        depth_mm = (depth_mm if self.is_posterior else 220 - depth_mm) * self.size
        self.parts.append((shape * (self.field_mm / 64 / self.size) ** 2 / 2.1 * np.exp(-0.012 * depth_mm), curve))

    def add_body(self):
        width = self.half_width * np.interp(
            self.y, (-480, -430, -330, -290, -240, -200, 0), (0, 0.45, 0.45, 0.35, 0.4, 1.1, 1)
        )
        across = np.where(self.y > 430, np.abs(2 * np.abs(self.x) - 0.9 * width) / 0.8, np.abs(self.x))
        thickness = np.sqrt((1 - (across / (width + 1)) ** 2).clip(0)) * width / self.half_width
        uniform, is_bare = self.random.uniform, self.random.uniform() < 0.25  # as in a simple digital phantom
        if is_bare:
            thickness = uniform(0.1, 1.2) * ((np.abs(self.x) < self.half_width) | (uniform() < 0.5))
        tissue = uniform(0.5, 1.8) * self.tissue + 0.45 * self.after(self.arterial, 25)
        self.add(thickness / (self.half_width * 800), tissue)
        self.add(self.oval(-20, -55, 52, 48), uniform(0.08, 0.25) * self.blood, 140)
        if is_bare:
            return
        for side in (-1, 1):
            self.add(self.oval(side * 80, -100, 55, 100), 0.05 * self.after(self.blood, 4), 80)
        self.add(self.oval(0, 110, 16, 170), 0.035 * self.arterial)

    def add_liver(self, cleared, stay_s=3000.0, resected=None, spleen=0.0):
        uniform, inflow = self.random.uniform, self.portal * cleared / 60
        bile = self.after(self.stay(inflow, stay_s) / stay_s, uniform(60, 240))
        content, scale, right = np.cumsum(inflow - bile) + 0.1 * self.portal, uniform(0.8, 1.2), uniform(0.6, 0.85)
        lobes = {
            "right": right * self.oval(75, 45, 62 * scale, uniform(65, 105) * scale, uniform(-0.5, 0.1)),
            "left": (1 - right) * self.oval(-12, 22, 68 * scale, uniform(30, 52) * scale, uniform(0, 0.4)),
        }
        if resected:
            del lobes[resected]
        tumour = (uniform() < 0.35) * (self.oval(uniform(20, 100), uniform(10, 70), *uniform(25, 55, 2)) > 0)
        for lobe, shape in lobes.items():
            self.add(
                shape * (1 - 0.85 * tumour) * (2.5 if resected == "right" else 1),
                content,
                165 if lobe == "left" else 110,
            )
        stored = uniform(0, 0.8) * (uniform() < 0.6)
        self.add(self.oval(35, 75, 9, 38, 0.4), self.stay(bile, 120), 140)
        self.add(self.oval(62, 108, 17, 28), np.cumsum(self.after(bile * stored, 200)), 175)
        self.add(self.oval(-35, 175, 50, 25, uniform(0, 3)), np.cumsum(self.after(bile * (1 - stored), 400)), 150)
        big = uniform(1, 1.7) if spleen else uniform(0.8, 1.3)
        trapped = np.cumsum(self.arterial) * spleen / 60
        self.add(self.oval(-100, 40, 32 * big, 50 * big, -0.4), 0.04 * big * self.after(self.arterial, 8) + trapped, 60)

    def add_kidneys(
        self, cleared, shares=None, transit_s=(110, 260), emptying_s=(40, 150), grown=1.0, graft=False, apart=(58, 78)
    ):
        uniform = self.random.uniform
        left = uniform(0.15, 0.85)
        for side, share in zip((-1, 1), self.random.permutation(shares or (left, 1 - left)), strict=True):
            if not share:
                continue
            x, y, depth_mm = (
                (side * 80, 270, 175) if graft else (side * uniform(*apart), 125 + 8 * side, uniform(55, 85))
            )
            inflow, length, stay_s = self.arterial * cleared * share / 60, uniform(46, 60) * grown, uniform(*emptying_s)
            urine = self.after(self.after(inflow, (half_s := uniform(*transit_s) / 2)), half_s)
            tilt = -side * (uniform(-0.2, 1.2) if graft else uniform(0, 0.35))
            shape, sinus = (
                self.oval(x, y, 0.52 * length, length, tilt),
                self.oval(x - side * 12, y, 0.25 * length, 0.45 * length),
            )
            self.add(1.15 * (shape - 0.13 * sinus).clip(0), np.cumsum(inflow - urine) + 0.02 * self.arterial, depth_mm)
            self.add(sinus, self.stay(urine, stay_s), depth_mm + 10)
            self.add(self.oval(0, 350, 38, 32), np.cumsum(self.stay(urine, stay_s)) / stay_s, 160)

    def study(self, dose_mbq=150.0):
        pixel_mm, end = self.field_mm / 64, np.cumsum(self.duration_s).astype(int)
        images, curves = (np.array(each) for each in zip(*self.parts, strict=True))
        sharp, scattered = (
            ndimage.gaussian_filter(images, mm / pixel_mm, axes=(1, 2)) for mm in (self.random.uniform(4, 7), 30)
        )
        seconds = np.add.reduceat(curves, end - self.duration_s.astype(int), axis=1)
        expected = np.tensordot(seconds.T, 0.75 * sharp + 0.25 * scattered, axes=1).clip(0)
        counts = self.random.poisson(expected * dose_mbq * self.size**2 * self.random.uniform(40, 130))
        view = "posterior" if self.is_posterior else "anterior"
        frames = counts[:, None, :, :: 1 if self.is_posterior else -1]
        return DynamicStudy(
            frames, end - self.duration_s, self.duration_s, planar_geometry(view, pixel_mm, pixel_mm), view
        )


def abdomen(random, liver, kidneys, centre=50, stay_s=(700, 2500), resected=None, spleen=(0, 0), renal=None, **options):
    liver, kidneys, spleen = (random.uniform(*span) for span in (liver, kidneys, spleen))
    sketch = Sketch(random, centre, liver + kidneys + spleen, **options)
    sketch.add_body()
    sketch.add_liver(liver, random.uniform(*stay_s), resected, spleen)
    sketch.add_kidneys(kidneys, **renal or {})
    return sketch


def liver(random, liver=(0.08, 0.3), kidneys=(0.002, 0.012), **options):
    return abdomen(random, liver, kidneys, **{"schemes": SHORT + LONG} | options)


def renal(
    random, kidneys=(0.03, 0.12), liver=(0, 0.012), centre=130, posterior=1, size=None, fields=(330, 560), **renal
):
    options = {"posterior": posterior, "size": size, "fields": fields, "schemes": SHORT[:1] + LONG}
    return abdomen(random, liver, kidneys, centre, (2500, 8000), renal=renal, **options)


def meckel(random):
    sketch = abdomen(random, (0, 0), (0.002, 0.005), 140, posterior=0)
    mucosa = sketch.oval(-60, 50, 35, 55, -0.5) + 0.5 * sketch.oval(-10, 105, 50, 22)
    sketch.add(mucosa, np.cumsum(sketch.arterial) * random.uniform(0.003, 0.012) / 60, 150)
    return sketch


def meal(random):
    sketch = Sketch(random, 90, 0, posterior=0.3)
    swallowed = sketch.after(1.0 * (sketch.time_s == 0), random.choice([2, 30, 90, 200]))
    for place, stay_s in (
        ((-60, 45, 38, 55), (200, 3000)),
        ((-5, 110, 50, 24), (100, 900)),
        ((-30, 200, 70, 45), (3e3, 9e3)),
    ):
        content = sketch.stay(swallowed, stay_s := random.uniform(*stay_s))
        sketch.add(sketch.oval(*place), 0.2 * content, 140)
        swallowed = content / stay_s
    return sketch


def neck(random, centre, lemon_s, goitre, fields):
    sketch = Sketch(random, centre, 0.03, posterior=0.1, fields=fields)
    sketch.add_body()
    inflow, squeezed = sketch.arterial / 60, sketch.time_s > random.uniform(*lemon_s)
    goitre, avidity = random.uniform(*goitre), random.uniform(0.001, 0.005)
    for side in (-1, 1):
        for place in ((side * 58, -385, 15, 27), (side * 33, -335, 13, 15)):
            content = sketch.stay(inflow * random.uniform(0.0004, 0.0025), 2000)
            sketch.add(sketch.oval(*place), content * (1 - 0.6 * sketch.after(1.0 * squeezed, 40)), 140)
        lobe = sketch.oval(side * 18 * goitre, -255, 11 * goitre, 24 * goitre)
        sketch.add(
            lobe,
            sketch.stay(inflow * avidity * goitre**2, random.uniform(300, 2000)) + 0.004 * goitre * sketch.arterial,
            180,
        )
    return sketch


def bone(random):
    centre = random.choice([-170, 380, 650])
    sketch = Sketch(random, centre, 0.05, schemes=(((60, 2), (12, 15)), ((40, 3), (8, 60)), ((60, 20),)))
    sketch.add_body()
    sketch.add_kidneys(0.02)
    taken_up = np.cumsum(sketch.arterial) / 60
    for side in (-1, 1):
        sketch.add(sketch.oval(side * 80, centre, 18, 200), 0.001 * taken_up)
        lesion = sketch.oval(side * 80, centre + random.uniform(-40, 40), *random.uniform(20, 55, 2))
        sketch.add(lesion, random.uniform(0, 1) ** 2 * (0.003 * taken_up + 0.02 * sketch.arterial))
    return sketch


def lungs(random):
    sketch = Sketch(random, -80, 0, posterior=0.8)
    inhaled = sketch.after(1.0 * (sketch.time_s == 0), random.choice([10, 100, 200]))
    for side in (-1, 1):
        sketch.add(sketch.oval(side * 75, -100, 50, 110), 0.1 * sketch.stay(inhaled, random.uniform(600, 6000)), 80)
    return sketch


BLOCKED = {"transit_s": (200, 500), "emptying_s": (2000, 9000)}
OTHER = {
    "liver": liver,
    "liver, quick to excrete": lambda r: liver(r, (0.2, 0.45), stay_s=(150, 600), schemes=LONG),
    "liver, failing, with renal excretion": lambda r: liver(r, (0.03, 0.07), (0.008, 0.02), stay_s=(2e3, 2e4)),
    "liver, right lobe resected": lambda r: liver(r, (0.05, 0.15), resected="right"),
    "liver, left lobe resected": lambda r: liver(r, (0.06, 0.2), resected="left"),
    "liver, zoomed": lambda r: liver(r, fields=(240, 320)),
    "liver and spleen, colloid": lambda r: liver(r, (0.1, 0.3), (0, 0), stay_s=(1e6, 1e6), spleen=(0.02, 0.12)),
    "blood pool": lambda r: liver(r, (0, 0), (0, 0.001), spleen=(0, 0.004)),
    "stomach, pertechnetate": meckel,
    "stomach, meal": meal,
    "salivary": lambda r: neck(r, -340, (240, 1200), (0.9, 1.3), (220, 450)),
    "thyroid, goitre": lambda r: neck(r, -250, (1e4, 1e4), (1, 2.2), (150, 500)),
    "bone": bone,
    "lungs": lungs,
}
RENAL = {
    "two kidneys": renal,
    "single kidney": lambda r: renal(r, shares=(0, 1), grown=1.15),
    "single kidney, obstructed": lambda r: renal(r, (0.02, 0.06), shares=(0, 1), grown=1.3, **BLOCKED),
    "both obstructed": lambda r: renal(r, grown=r.uniform(1, 1.5), **BLOCKED),
    "renal failure": lambda r: renal(r, (0.008, 0.025), (0.004, 0.015), transit_s=(250, 900), grown=0.85),
    "renal failure, filtered tracer": lambda r: renal(r, (0.004, 0.012), (0, 0), transit_s=(180, 400), grown=0.9),
    "horseshoe": lambda r: renal(r, apart=(25, 45), emptying_s=(40, 1500)),
    "neonate": lambda r: renal(r, (0.02, 0.06), size=0.38, grown=1.2, fields=(350, 800), emptying_s=(60, 3000)),
    "cropped": lambda r: renal(r, fields=(230, 280), emptying_s=(40, 1500)),
    "transplant": lambda r: renal(r, centre=260, posterior=0, shares=(0, 1), graft=True),
    "transplant, tubular necrosis": lambda r: renal(
        r, (0.012, 0.05), centre=260, posterior=0, shares=(0, 1), graft=True, transit_s=(900, 4000)
    ),
    "quick transit": lambda r: renal(r, transit_s=(45, 110), emptying_s=(20, 120)),
}


def sketched_study(seed, kind):
    """Return a study of one of the kinds in `OTHER` or `RENAL`, with nothing in its header."""
    return (OTHER | RENAL)[kind](np.random.default_rng([seed, *kind.encode()])).study()
