import easydict
import six

assert easydict.EasyDict(a=six.PY3).a
