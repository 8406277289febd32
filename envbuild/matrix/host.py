"""What a component needs from the machine that runs it."""

from envbuild.matrix.fields import Model


class Host(Model):
    pass
