from setuptools import setup

setup(cffi_modules=["pyunwind/_core/build.py:builder"])
